import shutil

import cv2
import numpy as np
import pytest

from reelmill import UserError
from reelmill.weights.named import weights_folder
from reelmill_extractors.video.decode import Decode
from tests.project import FRAMES

STAGES = {"frames": FRAMES, "faces": {"op": "faces", "input": "frames", "size": 64}}


@pytest.mark.parametrize("weights", [None, "yunet.2023mar"])
def test_the_largest_face_is_cut_out_and_faceless_frames_are_dropped(project, data, weights):
    weights_folder().mkdir()
    shutil.copyfile(data / "onnx/yunet_s_640_640.onnx", weights_folder() / "yunet.2023mar.onnx")
    face = next(Decode().read(data / "clips/applying_makeup.avi", {})).data[0]
    frames = np.zeros((5, 240, 480, 3), np.uint8)
    frames[[1, 3], :, :320] = face
    frames[3, :120, 320:] = cv2.resize(face, (160, 120))[..., ::-1]
    project.add("a.mp4", frames)
    project.configure(STAGES | {"faces": STAGES["faces"] | {"weights": weights}}).run()
    faces = project.open()["faces"]["a"]
    assert faces.shape == (2, 64, 64, 3)
    assert faces.start_seconds.tolist() == [0.04, 0.12]
    red, _, blue = faces.data[:, 24:40, 24:40].mean(axis=(1, 2)).T
    assert (red > blue + 10).all()
    assert project.json("status")["coverage"] == {"faces": 40}


def test_a_video_without_a_face_lacks_the_stream_and_those_made_from_it(project):
    project.add("a.mp4")
    assert project.configure(STAGES).run().computed == 1
    assert project.configure(STAGES | {"flow": {"op": "tvl1", "input": "faces"}}).run().computed == 1
    assert project.open()["faces"].absent == project.open()["flow"].absent == {"a"}


def test_a_file_that_is_not_yunet_is_refused(project):
    project.add("a.mp4")
    (project.folder / "x.onnx").write_text("no")
    with pytest.raises(UserError, match="not a YuNet model"):
        project.configure(STAGES | {"faces": STAGES["faces"] | {"weights": "x.onnx"}}).run()
