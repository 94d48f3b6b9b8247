from typing import Annotated

import pytest

from reelmill.config import load_config
from reelmill.operators import NotInKey, Transform, WeightsName
from reelmill.streams import PixelFrame
from tests.project import FLOW, FRAMES

POSE = {"op": "hrnet", "input": "frames", "weights": "hrnet.pth"}


def types_of(project, **stages):
    config = load_config(project.configure({"frames": FRAMES} | stages).config)
    return {name: stage.type for name, stage in config.stages.items()}


def test_pose_is_joints_with_scores_in_the_frames_pixels(project):
    pose = types_of(project, pose=POSE)["pose"]
    assert (pose.axes, pose.third, pose.layout) == (("person", "joint", "value"), "score", "coco17")
    assert pose.frame == PixelFrame("frames")


def test_pose_on_faces_is_in_the_pixels_of_the_crops(project):
    faces = {"op": "faces", "input": "frames", "size": 96}
    pose = types_of(project, faces=faces, pose=POSE | {"input": "faces"})["pose"]
    assert pose.frame == PixelFrame("faces", (96, 96))
    assert pose.frame_size({"frame_size": [640, 480]}) == (96, 96)


def test_flow_has_the_size_that_decoding_fixes(project):
    flow = types_of(project, frames=FRAMES | {"size": [340, 256]}, flow=FLOW)["flow"]
    assert flow.frame == PixelFrame("frames", (340, 256))


@pytest.mark.parametrize(
    ("joints", "row_shape", "has_joints"), [(None, (6, 3), True), (False, (6, 3), False), (True, (2, 3), True)]
)
def test_arrays_may_say_whether_they_are_joints(project, joints, row_shape, has_joints):
    arrays = types_of(project, arrays={"op": "arrays", "path": "arrays", "joints": joints})["arrays"]
    assert arrays.with_axes(row_shape).has_joints == has_joints


class Marked(Transform):
    checkpoint: WeightsName = "a.pt"
    threads: Annotated[int, NotInKey()] = 1
    weights: list[float] = [1.0]
    path: str = "left"

    def setup(self, device, weights):
        raise NotImplementedError


def test_marks_and_not_names_decide_what_enters_the_key():
    assert Marked().parameters() == {"weights": [1.0], "path": "left"}


def test_marks_and_not_names_decide_what_are_weights(tmp_path):
    found = Marked().find_weights(tmp_path)
    assert {role: weights.path for role, weights in found.items()} == {"checkpoint": tmp_path / "a.pt"}
