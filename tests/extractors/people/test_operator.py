import numpy as np
import pytest
import torch
from torch import nn

from reelmill import UserError
from reelmill.operators import Device
from reelmill_extractors.people.onnx_detector import OnnxDetector
from reelmill_extractors.video.decode import Decode
from tests.project import FRAMES
from tests.references.coco_people import as_videos, matches
from tests.references.onnx_models import export, rtmlib_tool


@pytest.fixture
def people(data):
    return {"op": "people", "input": "frames", "detector": str(data / "onnx/yolox_nano.onnx")}


def test_yolox_finds_most_of_cocos_people(project, data, people):
    truth = as_videos(data / "coco_keypoints", project.folder / "videos")
    project.configure({"frames": FRAMES | {"fps": 1}, "people": people | {"max_people": 30}}).run()
    found = []
    for name, annotations in truth.items():
        slots = matches(annotations, project.open()["people"][name][0])
        found += [index in slots for index, person in enumerate(annotations) if person["area"] >= 32**2]
    assert len(found) == 85
    assert sum(found) >= 62


def test_its_boxes_are_rtmlibs(data, people):
    frame = next(Decode().read(data / "clips/cricket.avi", {})).data[0]
    peer = rtmlib_tool("YOLOX", people["detector"], (416, 416), det_mode="multiclass", score_thr=0.3)
    boxes, classes = peer(frame[..., ::-1].copy())
    (own,) = OnnxDetector(data / "onnx/yolox_nano.onnx", 0.3, Device())([frame])
    assert len(own)
    assert np.allclose(own[:, :4], boxes[classes == 0].clip(0, frame.shape[1::-1] * 2), atol=0.01)


def test_the_runner_has_a_box_only_while_he_is_there(project, data, people):
    stages = {"frames": FRAMES, "people": people | {"detect_every": 2}}
    project.configure(stages, videos=str(data / "clips/person23_running_d3_uncomp.avi")).run()
    (stream,) = project.open()["people"].values()
    presence = np.zeros(len(stream))
    for first, last in ((1, 32), (70, 102), (172, 200), (250, 280)):
        presence[max(0, first - 4) : last + 3] = 0.5
        # At first and at last the edge cuts him.
        presence[first + 10 : last - 9] = 1
    assert stream.shape[1:] == (2, 5)
    assert stream.valid[presence == 1].mean() > 0.9
    assert not stream.valid[presence == 0].any()
    assert not stream.padded.any()
    project.command("view", "person23_running_d3_uncomp")
    assert "people" in next((project.folder / "views").iterdir()).read_text()


class Finished(nn.Module):
    """As mmdeploy exports a detector: a person, a doubtful one, and a dog."""

    def forward(self, x):
        boxes = torch.tensor([[[8.0, 8, 32, 40, 0.8], [40, 0, 60, 20, 0.1], [0, 0, 9, 9, 0.9]]])
        return boxes + 0 * x.mean(), torch.tensor([[0, 0, 16]]) + 0 * x.mean().long()


def test_an_export_with_finished_boxes_is_read_and_scaled_back(tmp_path):
    path = export(Finished(), (1, 3, 64, 64), tmp_path / "a.onnx")
    (boxes,) = OnnxDetector(path, 0.3, Device())([np.zeros((100, 128, 3), np.uint8)])
    assert np.allclose(boxes, [[16, 16, 64, 80, 0.8]])


class Decoded(nn.Module):
    def forward(self, x):
        centres = [(x * s, y * s) for s in (8, 16, 32) for y in range(64 // s) for x in range(64 // s)]
        return torch.tensor([[[*centre, 20, 20, 0.9, 0.9] for centre in centres]]) + 0 * x.mean()


@pytest.mark.parametrize(
    ("network", "message"), [(Decoded(), "decoded already"), (nn.Sequential(nn.ReLU(), Finished()), "by its layers")]
)
def test_a_detector_that_only_has_the_same_shapes_is_refused(tmp_path, network, message):
    with pytest.raises(UserError, match=message):
        OnnxDetector(export(network, (1, 3, 64, 64), tmp_path / "a.onnx"), 0.3, Device())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"detector": "yolox_nano"}, 'Did you mean "yolox_nano.coco"'),
        ({"detector": "other.onnx"}, "other.onnx is not a YOLOX detector"),
        ({"detector_short_side": 640}, "an ONNX detector has its own size"),
        ({}, "yolox_nano.coco are missing"),
    ],
)
def test_a_wrong_detector_is_named(project, settings, message):
    project.add("a.mp4")
    export(nn.Conv2d(3, 2, 1), (1, 3, 32, 32), project.folder / "other.onnx")
    with pytest.raises(UserError, match=message):
        project.configure({"frames": FRAMES, "people": {"op": "people", "input": "frames", **settings}}).run()
