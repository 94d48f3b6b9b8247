import re

import numpy as np
import pytest
import torch

from reelmill import UserError
from reelmill.operators import Device
from reelmill.windows import Windows
from reelmill_extractors import load_i3d
from reelmill_extractors.backbones.i3d_input import network_views
from reelmill_extractors.inference import network_compute
from tests.comparing import relative_error
from tests.project import FLOW, FRAMES
from tests.references.eager_i3d import load_eager_i3d
from tests.videos import drifting

# Their places among Kinetics-400's classes in alphabetical order.
KNOWN_CLASSES = {"cricket": 227, "clean_and_jerk": 59, "v_Basketball_g01_c01": 296}


def as_input(frames):
    return (torch.from_numpy(frames) / 127.5 - 1).permute(3, 0, 1, 2)[None]


def test_features_and_logits_match_the_published_implementation(data, kinetics_weights):
    expected = np.load(data / "i3d_expected.npz")
    network = load_i3d(kinetics_weights)
    features = network(as_input(expected["frames"]))
    assert relative_error(features[0], expected["features"]) < 1e-4
    assert relative_error(network.logits(features)[0], expected["logits"]) < 1e-4


def test_real_clips_get_their_known_classes(project, data, kinetics_weights):
    rgb = {"op": "i3d", "input": "frames", "weights": str(kinetics_weights), "window": 64, "stride": 256}
    videos = [str(path) for path in (data / "clips").iterdir() if path.stem in KNOWN_CLASSES]
    project.configure({"frames": FRAMES | {"fps": 25, "short_side": 256}, "rgb": rgb}, videos=videos).run()
    logits = load_i3d(kinetics_weights).logits
    classes = {
        name: int(logits(torch.from_numpy(s.data)).mean(0).argmax()) for name, s in project.open()["rgb"].items()
    }
    assert classes == KNOWN_CLASSES


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(("kind", "shape"), [("frames", (2, 3, 9, 83, 97)), ("flow", (1, 2, 27, 48, 48))])
def test_any_size_matches_the_eager_module(seeded_weights, kind, shape, threads):
    torch.set_num_threads(threads)
    clips = torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
    network = load_i3d(seeded_weights[kind])
    expected = load_eager_i3d(seeded_weights[kind])(clips).detach()
    assert relative_error(network(clips), expected) < 1e-4
    # With gradients, as on a GPU, only torch's own operations run.
    assert relative_error(network(clips.requires_grad_()).detach(), expected) < 1e-4
    torch.set_num_threads(1)


def test_the_hassony2_layout_gives_the_same_network(seeded_weights, tmp_path):
    def renamed(name):
        name = re.sub(r"\.b(\d)([ab]?)\.", lambda m: f".branch_{m[1]}{ {'': '', 'a': '.0', 'b': '.1'}[m[2]] }.", name)
        return name.lower().replace(".bn.", ".batch3d.").replace("logits", "conv3d_0c_1x1")

    state = {renamed(k): v for k, v in torch.load(seeded_weights["flow"]).items() if "num_batches" not in k}
    assert len(state) == 287
    assert "mixed_4f.branch_3.1.batch3d.running_var" in state
    torch.save(state, tmp_path / "other.pth")
    clip = torch.rand(1, 2, 16, 32, 32)
    assert torch.equal(load_i3d(tmp_path / "other.pth")(clip), load_i3d(seeded_weights["flow"])(clip))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda state: state.pop("Mixed_4c.b0.bn.bias"), "missing: Mixed_4c.b0.bn.bias"),
        (lambda state: state.update(extra=torch.zeros(1)), "unexpected: extra"),
        (lambda state: state.update({"Mixed_3b.b0.bn.bias": torch.zeros(1)}), "wrong shape: Mixed_3b.b0.bn.bias"),
        (lambda state: state.update(code=print), "holds more than tensors"),
    ],
)
def test_loading_is_strict(seeded_weights, tmp_path, edit, message):
    state = torch.load(seeded_weights["frames"])
    edit(state)
    torch.save(state, tmp_path / "edited.pt")
    with pytest.raises(UserError, match=message):
        load_i3d(tmp_path / "edited.pt")


def test_rgb_and_flow_get_the_same_rows_and_short_clips_are_marked(project, seeded_weights):
    for count in (15, 16, 20):
        project.add(f"{count}.mp4", drifting(count, height=36))
    i3d = {
        kind: {"op": "i3d", "input": kind, "weights": path, "size": 32, "stride": 4}
        for kind, path in seeded_weights.items()
    }
    half = i3d["frames"] | {"precision": "bfloat16"}
    project.configure({"frames": FRAMES, "flow": FLOW, "a": i3d["frames"], "b": i3d["flow"], "half": half}).run()
    features = project.open()
    for count, padded in (("15", [True]), ("16", [False]), ("20", [False, False])):
        rgb = features["a"][count]
        flow = features["b"][count]
        assert rgb.padded.tolist() == flow.padded.tolist() == padded
        assert np.array_equal(rgb.end_seconds, flow.end_seconds)
    second_snippet = as_input(drifting(20, height=36)[4:, 2:34, 8:40])
    assert relative_error(rgb[1], load_eager_i3d(seeded_weights["frames"])(second_snippet)[0].detach()) < 1e-4
    assert 0 < relative_error(features["half"]["20"].data, rgb.data) < 0.05


@pytest.mark.parametrize("crop", ["center", "resize"])
@pytest.mark.parametrize(("height", "expected"), [(256, 0.25), (224, 0.25), (512, 0.125), (128, 0.5)])
def test_flow_is_scaled_to_the_frame_size_of_training(crop, height, expected):
    flow = np.full((height, 2 * height, 2), (5, -90), np.float32)
    assert torch.allclose(
        next(network_views([flow], crop, 224, "cpu")), torch.tensor([expected, -1]).expand(1, 224, 224, 2)
    )


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("CUDA error: out of memory"), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")],
)
def test_a_batch_halves_until_it_fits_and_stays_so(error):
    sizes = []

    def forward(windows):
        sizes.append(len(windows))
        if len(windows) > 2:
            raise error
        return torch.from_numpy(windows.stack())

    compute = network_compute(Device(), forward)
    windows = Windows(list(np.arange(9.0)), np.arange(8)[:, None] + [0, 1])
    assert compute(windows).tolist() == compute(windows).tolist() == [[i, i + 1] for i in range(8)]
    assert sizes == [8, 4] + [2] * 8


def test_ten_crops_are_corners_centre_and_mirrors_with_x_negated():
    flow = np.random.default_rng(0).uniform(-20, 20, (256, 340, 2)).astype(np.float32)
    corners = [(0, 0), (0, 116), (32, 0), (32, 116), (16, 58)]
    plain = np.stack([flow[top : top + 224, left : left + 224] for top, left in corners]) / 20
    assert np.allclose(
        torch.cat(list(network_views([flow], "ten", 224, "cpu"))), [*plain, *plain[:, :, ::-1] * [-1, 1]]
    )


def test_the_grid_of_the_centre_crop_averages_to_the_plain_features(project, seeded_weights):
    project.add("a.mp4", drifting(16, height=72, width=80))
    plain = {"op": "i3d", "input": "frames", "weights": seeded_weights["frames"], "size": 64}
    project.configure({"frames": FRAMES, "plain": plain, "all": plain | {"crop": "ten", "grid": True}}).run()
    grids = project.open()["all"]["a"].data
    assert grids.shape == (1, 10, 2, 2, 1024)
    assert relative_error(grids[:, 4].mean(axis=(1, 2)), project.open()["plain"]["a"].data) < 1e-5
