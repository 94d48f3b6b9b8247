import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

from reelmill.demo.figures import ACTIONS, joints_of
from reelmill_extractors.pose.grouping import LIMBS, group_people
from reelmill_extractors.pose.openpose_network import OpenPoseNetwork, load_openpose
from tests.comparing import relative_error
from tests.project import FRAMES
from tests.videos import drifting

# Nose, neck, right arm, left arm, right leg, left leg, eyes and ears, as COCO-17 joints; 17 is the neck.
ORDER = [0, 17, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]
PEOPLE = [joints_of(ACTIONS["wave"](0, 0)) * 300 + (150, 340), joints_of(ACTIONS["jump"](-0.5, 0)) * 280 + (205, 330)]


def with_neck(joints):
    return np.vstack([joints, joints[5:7].mean(axis=0)])[ORDER]


def rendered(stride):
    """The 38 fields and 19 heatmaps that a perfect network would give for a frame of 368 by 368."""
    grid = (np.stack(np.mgrid[: 368 // stride, : 368 // stride][::-1], axis=2) + 0.5) * stride - 0.5
    maps = np.zeros((57, *grid.shape[:2]), np.float32)
    for person in map(with_neck, PEOPLE):
        maps[38:56] = np.maximum(maps[38:56], np.exp(-((grid - person[:, None, None]) ** 2).sum(axis=3) / 98))
        for (start, end), channel in LIMBS.items():
            span = person[end] - person[start]
            along = ((grid - person[start]) @ span / (span @ span)).clip(0, 1)
            near = np.linalg.norm(grid - person[start] - along[..., None] * span, axis=2) < 7
            maps[channel : channel + 2, near] += (span / np.linalg.norm(span))[:, None]
    return maps


def test_the_network_matches_a_reference_under_seeded_weights(tmp_path):
    if not (package := find_spec("controlnet_aux")):
        pytest.skip("tests/install-references.sh installs controlnet-aux")
    reference = runpy.run_path(str(Path(package.origin).parent / "open_pose/model.py"))["bodypose_model"]()
    torch.manual_seed(0)
    for tensor in reference.parameters():
        if tensor.ndim > 1:
            torch.nn.init.kaiming_normal_(tensor)
        else:
            torch.nn.init.uniform_(tensor, -0.1, 0.1)
    torch.save(
        {name.split(".", 1)[1]: tensor for name, tensor in reference.state_dict().items()}, tmp_path / "body.pth"
    )
    pictures = torch.rand(1, 3, 40, 56) - 0.5
    fields, heatmaps = reference.requires_grad_(False)(pictures)
    found = load_openpose(tmp_path / "body.pth")(pictures)
    # The reference has a stray ReLU on its last heatmaps.
    assert max(relative_error(found[:, :38], fields), relative_error(found[:, 38:].relu(), heatmaps)) < 1e-4


def test_two_overlapping_people_are_told_apart():
    assert PEOPLE[0][:, 0].max() > PEOPLE[1][:, 0].min() + 30
    maps = rendered(stride=1)
    found = sorted(group_people(maps[38:], maps[:38]), key=lambda person: person[1, 0])
    assert np.abs(np.array(found)[..., :2] - [with_neck(person) for person in PEOPLE]).max() < 1
    assert group_people(0 * maps[38:], maps[:38]).shape == (0, 18, 3)


def test_the_operator_gives_coco_17_in_frame_pixels(project, monkeypatch):
    (project.folder / "body.pth").touch()
    monkeypatch.setattr(OpenPoseNetwork, "forward", lambda _, x: torch.tensor(rendered(8)).expand(len(x), -1, -1, -1))
    monkeypatch.setattr("reelmill_extractors.pose.openpose_estimator.load_openpose", lambda _: OpenPoseNetwork())
    project.add("a.mp4", drifting(3, height=736, width=736))
    project.configure(
        {"frames": FRAMES, "pose": {"op": "openpose", "input": "frames", "weights": "body.pth", "max_people": 3}}
    )
    assert not project.run().failed
    pose = project.open()["pose"]["a"].data
    assert np.abs(pose[:, np.argsort(pose[0, :2, 0, 0]), :, :2] - 2 * np.array(PEOPLE)).max() < 4
    assert not pose[:, 2].any()
