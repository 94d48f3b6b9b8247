import numpy as np
import pytest
import torch
from torch import nn

import reelmill
from reelmill import UserError
from reelmill.operators import Device
from reelmill_extractors.pose.onnx_pose import OnnxPose
from reelmill_extractors.pose.top_down import keypoints_in
from reelmill_extractors.video.decode import Decode
from tests.project import FRAMES
from tests.references.onnx_models import export, export_rtmpose, rtmlib_tool


class Spots(nn.Module):
    """Its 17 joints all lie at the reddest spot. `order` makes SimCC's outputs, of x and y or of y and x."""

    def __init__(self, order=None):
        super().__init__()
        self.order = order
        self.redness = nn.Conv2d(3, 17, 1, bias=False)
        self.redness.weight.data[:] = torch.tensor([0.2, -0.2, 0]).view(3, 1, 1)

    def forward(self, crops):
        maps = self.redness(crops)
        if self.order is None:
            return maps[..., ::2, ::2]
        return [maps.amax(dim=2), maps.amax(dim=3)][:: self.order]


def with_spot(x, y):
    rows, columns = np.mgrid[:120, :160]
    frame = np.zeros((120, 160, 3), np.uint8)
    frame[..., 0] = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 50)
    return frame


def estimator(path, **settings):
    return OnnxPose(weights=str(path), boxes="people", **settings).load_estimator(Device(), {"weights": path})


@pytest.mark.parametrize("flip_test", [False, True])
@pytest.mark.parametrize("order", [None, 1, -1])
def test_a_spot_is_found_where_it_lies_in_the_frame(tmp_path, order, flip_test):
    path = export(Spots(order), (1, 3, 128, 96), tmp_path / "a.onnx")
    estimate = estimator(path, flip_test=flip_test)
    joints = estimate([(with_spot(70, 41), np.array([50, 20, 100, 75.0]))])
    assert joints.shape == (1, 17, 3)
    assert np.abs(joints[..., :2] - (70, 41)).max() < 1


class UdpSpots(Spots):
    def forward(self, crops):
        return nn.functional.interpolate(self.redness(crops), (32, 24), mode="bilinear", align_corners=True)


@pytest.mark.parametrize("flip_test", [False, True])
def test_heatmaps_that_reach_the_corners_of_the_crop_need_udp(tmp_path, flip_test):
    path = export(UdpSpots(), (1, 3, 128, 96), tmp_path / "a.onnx")
    people = [(with_spot(110, 95), np.array([40, 10, 115, 105.0]))]
    errors = [
        np.abs(estimator(path, udp=udp, flip_test=flip_test)(people)[..., :2] - (110, 95)).max()
        for udp in (True, False)
    ]
    assert errors[0] < 1.2 < 2 < errors[1]


def test_a_model_of_bgr_gets_blue_first(tmp_path):
    estimate = estimator(export(Spots(), (1, 3, 128, 96), tmp_path / "a.onnx"), channels="bgr")
    frame = with_spot(60, 30) + with_spot(90, 60)[..., ::-1]
    assert np.abs(estimate([(frame, np.array([50, 20, 100, 75.0]))])[..., :2] - (90, 60)).max() < 1


def test_a_box_follows_joints_that_have_left_it(tmp_path):
    estimate = estimator(export(Spots(), (1, 3, 128, 96), tmp_path / "a.onnx"))
    boxes = np.array([[[40, 20, 100, 100, 1.0], [0, 0, 0, 0, 0]]])
    cut_off, followed = (keypoints_in([with_spot(110, 60)], boxes, estimate, each)[0] for each in (False, True))
    assert cut_off[0, 0, 0] < 108
    assert np.abs(followed[0, :, :2] - (110, 60)).max() < 1
    assert not followed[1].any()


def test_rtmpose_gives_rtmlibs_joints(tmp_path, data):
    path = export_rtmpose(tmp_path / "rtmpose.onnx", depth=0.33, width=0.5)
    frame = next(Decode().read(data / "clips/cricket.avi", {})).data[0]
    boxes = np.array([[100, 40, 180, 200], [10.5, 90, 300, 150]])
    # rtmlib does not swap the channels, so it gets RGB, as the model was trained.
    expected, _ = rtmlib_tool("RTMPose", path, (192, 256))(frame, boxes)
    joints = estimator(path)([(frame, box) for box in boxes])
    assert np.ptp(expected) > 100
    assert (np.abs(joints[..., :2] - expected).max(axis=2) < 0.01).mean() > 0.9


@pytest.fixture
def stages(project, data):
    path = export(Spots(1), (1, 3, 64, 64), project.folder / "a.onnx")
    people = {"op": "people", "input": "frames", "detector": str(data / "onnx/yolox_nano.onnx"), "detect_every": 7}
    pose = {"op": "onnx_pose", "input": "frames", "boxes": "people", "weights": str(path)}
    return {"frames": FRAMES, "people": people, "pose": pose}


def test_a_long_video_is_split_for_pose_and_another_model_does_not_detect_again(project, data, stages):
    video = data / "clips/cricket.avi"
    whole = reelmill.extract(video, stages=stages)["pose"].data
    result = project.configure(stages, videos=str(video), run={"device": "cpu", "segment_frames": 20}).run()
    assert "(joining)" in result.costs.seconds
    assert whole[..., 2].any()
    assert np.allclose(project.open()["pose"]["cricket"].data, whole, atol=1e-3)
    other = stages | {"pose": stages["pose"] | {"flip_test": True}}
    assert set(project.configure(other, videos=str(video)).run().costs.rows) == {"frames", "pose"}


def test_a_saved_model_finds_people_and_joints_in_a_new_video(project, data, stages):
    for name in ("a/1", "a/2", "a/3", "b/1", "b/2", "b/3"):
        frames = next(Decode().read(data / "clips/cricket.avi", {})).data[int(name[-1]) :][:4]
        project.add(f"{name}.mp4", frames if name < "b" else frames[:, :, ::-1])
    project.configure(stages, experiments={"it": {"inputs": ["pose", "people"], "encoder": "linear", "fusion": "mean"}})
    project.run()
    reelmill.Project(project.config).train(inline=True)
    model = reelmill.load(project.folder / "features/models/it")
    (prediction,) = model.predict(project.folder / "videos/b/1.mp4")["predictions"].values()
    assert prediction["label"] == "b"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"input": "small"}, 'whose boxes lie in "frames"'),
        ({"boxes": "frames"}, "needs boxes"),
        ({"crop_size": [32, 64]}, r"takes only crops of \[64, 64\]"),
        ({"weights": "other.onnx"}, "not a top-down pose model"),
        ({"op": "hrnet", "max_people": 5}, 'Move max_people to the stage "people"'),
    ],
)
def test_mistakes_are_named(project, stages, changes, message):
    project.add("a.mp4")
    export(nn.Flatten(), (1, 3, 32, 32), project.folder / "other.onnx")
    stages |= {"small": FRAMES | {"short_side": 32}, "pose": stages["pose"] | changes}
    with pytest.raises(UserError, match=message):
        project.configure(stages).run()
