from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

from reelmill import UserError
from reelmill.demo.figures import ACTIONS, BONES, joints_of
from reelmill.operators import Device
from reelmill_extractors.pose.hrnet import Hrnet
from reelmill_extractors.pose.hrnet_network import HrnetNetwork, Shape, load_hrnet
from reelmill_extractors.pose.mmpose_config import MmposeConfig
from reelmill_extractors.pose.top_down import keypoints_in
from tests.comparing import relative_error
from tests.project import FRAMES
from tests.references.real_mmpose import HRNET_W32, import_mmpose, seeded
from tests.videos import texture

TINY = Shape(width=16, stem=16, blocks=1, modules=(1, 1, 1))
FRAME = np.stack([texture(200, 300, seed, blur=4) for seed in range(3)], axis=2)
BOXES = np.array([[40.3, 20.7, 120.2, 180.9], [150, 90, 299, 150]])


def estimator(path, **settings):
    return Hrnet(weights=str(path), **settings).load_estimator(Device(), {"weights": path})


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """mmpose's own results under seeded weights, and a checkpoint as mmpose 1.x saves it."""
    apis = import_mmpose()
    config = MmposeConfig(HRNET_W32, tmp_path_factory.getbasetemp()).fetch({})
    model = seeded(apis.init_model(str(config), device="cpu"))
    model.test_cfg["output_heatmaps"] = True
    path = tmp_path_factory.mktemp("mmpose") / "hrnet.pth"
    from mmengine.logging import HistoryBuffer

    meta = {"dataset_meta": model.dataset_meta, "config": model.cfg._cfg_dict}
    torch.save(
        {"state_dict": model.state_dict(), "meta": meta, "message_hub": {"loss": HistoryBuffer([1.0], [1])}}, path
    )
    results = apis.inference_topdown(model, FRAME[..., ::-1].copy(), BOXES.astype(np.float32))
    found = [result.pred_instances for result in results]
    return SimpleNamespace(
        config=config,
        path=path,
        heatmaps=np.stack([result.pred_fields.heatmaps.numpy() for result in results]),
        keypoints=np.stack([np.column_stack([each.keypoints[0], each.keypoint_scores[0]]) for each in found]),
    )


def test_heatmaps_and_keypoints_match_mmpose(reference):
    estimate = estimator(reference.path)
    people = [(FRAME, box) for box in BOXES]
    seen = reference.keypoints[..., 2] > 0
    assert relative_error(*reference.heatmaps) > 0.05
    assert seen.sum() > 20
    assert relative_error(estimate.outputs(people)[0], reference.heatmaps) < 1e-4
    assert np.abs(estimate(people) - reference.keypoints)[seen].max() < 0.01


def test_the_mmpose_operator_matches_mmpose(reference, tmp_path):
    from reelmill_extractors.pose.mmpose_estimator import MmposeEstimator

    (tmp_path / "mine.py").write_text(f"_base_ = [{str(reference.config)!r}]\nsizes = [2 * n for n in range(3)]\n")
    estimate = MmposeEstimator(MmposeConfig("mine.py", tmp_path).fetch({}), reference.path, Device())
    expected = reference.keypoints * (reference.keypoints[..., 2:] > 0)
    assert np.allclose(estimate([(FRAME, box) for box in BOXES]), expected, atol=1e-3)
    (tmp_path / "mine.py").write_text(
        f"_base_ = [{str(reference.config)!r}]\nmodel = dict(neck=dict(type='os.getcwd'))\n"
    )
    with pytest.raises(UserError, match="would run code"):
        MmposeEstimator(tmp_path / "mine.py", reference.path, Device())


@pytest.mark.parametrize(
    "text",
    [
        "import os",
        "a = open('x', 'w')",
        "a = ().__class__",
        "dict = exec",
        "custom_imports = dict(imports=['os'])",
        "a = max('1', key=eval)",
    ],
)
def test_an_mmpose_config_that_would_run_code_is_refused(tmp_path, text):
    import_mmpose()
    (tmp_path / "base.py").write_text(text)
    (tmp_path / "mine.py").write_text("_base_ = 'base.py'")
    with pytest.raises(UserError, match=r"base.py:1: this line would run code"):
        MmposeConfig("mine.py", tmp_path).fetch({})


@pytest.mark.parametrize(("width", "parameters"), [(32, 28_536_113), (48, 63_595_745)])
def test_sizes_are_the_published_ones(width, parameters):
    with torch.device("meta"):
        assert sum(tensor.numel() for tensor in HrnetNetwork(Shape(width)).parameters()) == parameters


@pytest.mark.parametrize(("head", "is_zip"), [(None, False), ("keypoint_head", False), ("head", True)])
def test_every_layout_loads_and_no_metadata_runs(tmp_path, head, is_zip):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    network = HrnetNetwork(TINY).eval()
    state = network.state_dict()
    if head:
        state = {f"{head if 'final' in name else 'backbone'}.{name}": tensor for name, tensor in state.items()}
        state = {"state_dict": state, "meta": {"sigmas": np.ones(17), "best": np.float32(1), "trap": Trap()}}
    torch.save(state, tmp_path / "a.pth", _use_new_zipfile_serialization=is_zip)
    crops = torch.randn(1, 3, 64, 32)
    assert torch.allclose(load_hrnet(tmp_path / "a.pth")(crops), network(crops), atol=1e-5)
    assert not (tmp_path / "ran").exists()


def figure(random, canvas, feet, height):
    """Draw a figure whose joints' colours are the same on the left and the right, and return the joints."""
    posture = ACTIONS[random.choice(["jump", "wave", "squat"])](random.uniform(-1, 1), 0)._replace(lift=0)
    joints = joints_of(posture._replace(arms=tuple(np.roll(posture.arms, random.choice([0, 2])))))
    joints[:5] = (joints[:5] - joints[0]) * 2.5 + joints[0]
    joints = (joints + random.normal(0, 0.01, (17, 2))) * height + feet
    points = (16 * joints).round().astype(int).tolist()
    radius = round(16 * height / 25)
    for start, end in BONES:
        cv2.line(canvas, points[start], points[end], (90, 90, 90), 1, cv2.LINE_AA, shift=4)
    for joint, point in enumerate(points):
        colour = (200, 127 * ((joint + 1) // 2 % 3), 127 * ((joint + 1) // 6))
        cv2.circle(canvas, point, radius, colour, cv2.FILLED, cv2.LINE_AA, shift=4)
    return joints


def test_a_small_hrnet_trained_on_stick_figures_finds_their_joints_through_the_whole_path(tmp_path):
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network = HrnetNetwork(TINY)
    steps = 350
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps)
    y, x = np.mgrid[:24, :24]
    # Training draws straight into the crop, so it shares no geometry with the code under test.
    for _ in range(steps):
        crops = np.zeros((6, 96, 96, 3), np.uint8)
        joints = (
            np.stack([figure(random, crop, random.normal((48, 84), 3), random.uniform(55, 80)) for crop in crops]) / 4
        )
        targets = np.exp(-((x - joints[..., 0, None, None]) ** 2 + (y - joints[..., 1, None, None]) ** 2) / 2)
        inputs = torch.tensor((crops / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float().permute(0, 3, 1, 2)
        optimiser.zero_grad()
        wanted = torch.tensor(targets).float()
        ((network(inputs) - wanted) ** 2 * (1 + 20 * wanted)).mean().backward()
        optimiser.step()
        schedule.step()
    torch.save(network.state_dict(), tmp_path / "tiny.pth")

    frames = np.zeros((12, 240, 320, 3), np.uint8)
    truth = np.stack(
        [figure(random, frame, random.uniform((70, 150), (250, 220)), random.uniform(50, 65)) for frame in frames]
    )
    boxes = [np.array([[*joints.min(axis=0) - 2, *joints.max(axis=0) + 2, 1]]) for joints in truth]
    estimate = estimator(tmp_path / "tiny.pth", crop_size=[96, 96])
    errors = keypoints_in(frames, np.stack(boxes), estimate, follow_joints=False)[:, 0, :, :2] - truth
    distances = np.linalg.norm(errors, axis=2)
    assert max(distances.mean(axis=0).max(), np.percentile(distances, 95)) < 2
    assert np.abs(errors.mean(axis=(0, 1))).max() < 1


def test_the_real_detector_finds_the_runner_only_while_he_is_there(project, data, hub):
    torch.manual_seed(0)
    state = HrnetNetwork(TINY).state_dict()
    torch.save(state | {"final_layer.bias": torch.ones(17)}, project.folder / "tiny.pth")
    pose = {"op": "hrnet", "input": "frames", "weights": "tiny.pth", "crop_size": [32, 32]}
    stages = {"frames": FRAMES | {"fps": 1}, "pose": pose, "maps": {"op": "heatmaps", "input": "pose"}}
    project.configure(stages, videos=str(data / "clips/person23_running_d3_uncomp.avi")).run()
    # These are frames 13, 38, ... 263. He is in 1-32, 70-102, 172-200 and 250-280.
    expected = [True, False, False, True, False, False, False, True, False, False, True]
    for stream in (next(iter(project.open()[name].values())) for name in ("pose", "maps")):
        assert stream.valid.tolist() == expected == stream.data.reshape(11, -1).any(axis=1).tolist()
    assert "pose found someone in 36.4% of the frames" in project.command("status").stdout


def test_the_detectors_settings_enter_the_key_only_without_boxes(tmp_path):
    alone = Hrnet(weights="hrnet_w32.coco", detect_every=5)
    own = {"crop_size": [192, 256], "flip_test": True}
    assert alone.parameters() == own | {
        "detect_every": 5,
        "detector_short_side": 320,
        "max_people": 2,
        "min_score": 0.9,
    }
    assert alone.find_weights(tmp_path).keys() == {"weights", "detector"}
    staged = Hrnet(weights="hrnet_w32.coco", boxes="people")
    assert staged.parameters() == own | {"follow_joints": True}
    assert staged.find_weights(tmp_path).keys() == {"weights"}


def test_with_boxes_it_gives_what_it_gives_with_that_detector_of_its_own(project, data):
    torch.manual_seed(0)
    torch.save(HrnetNetwork(TINY).state_dict() | {"final_layer.bias": torch.ones(17)}, project.folder / "tiny.pth")
    detector = {"input": "frames", "detector": str(data / "onnx/yolox_nano.onnx")}
    pose = {"op": "hrnet", "input": "frames", "weights": "tiny.pth", "crop_size": [32, 32]}
    stages = {"frames": FRAMES | {"fps": 2}, "people": detector | {"op": "people"}, "alone": pose | detector}
    stages["staged"] = pose | {"boxes": "people", "follow_joints": False}
    project.configure(stages, videos=str(data / "clips/cricket.avi")).run()
    alone, staged = (project.open()[name]["cricket"] for name in ("alone", "staged"))
    assert alone.valid.all()
    assert np.allclose(alone.data[:, 0], staged.data[:, 0], atol=0.01)
