"""What users have stored must open in every later release. A failure here needs a migration, not a new figure."""

import zlib
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch

import reelmill
from reelmill.config.schema import LocalizerSettings
from reelmill.train.classify.networks import FusedNetwork, StreamNetwork
from reelmill.train.data.inputs import Input
from reelmill.train.data.steps import Steps
from reelmill.train.localize.finding import build_localizer
from reelmill.train.localize.spec import LocalizerSpec

SENSOR = Input("a", "arrays", "vectors", (5,), 32, "tcn")
SKELETON = Input("b", "arrays", "skeleton", (1, 6, 3), 9, "tcn")


@pytest.fixture
def format_1(tmp_path):
    """reelmill 0.1 made it of eight ramps, and of a silent video that drifts right by two pixels a frame."""
    ZipFile(Path(__file__).with_name("format_1.zip")).extractall(tmp_path)
    return reelmill.Project(tmp_path / "stages.yaml")


def test_a_store_opens_whole_and_nothing_is_computed_again(format_1):
    features = format_1.open()
    assert features["ramps"]["s3"].data.ravel().tolist() == [0.375 - n for n in range(8)]
    assert features["ramps"]["s3"].end_seconds[-1] == 4
    assert features["sound"].absent == {"a"}
    assert np.median(features["flow"]["a"].data, axis=(0, 1, 2)) == pytest.approx([2, 0], abs=0.2)
    assert format_1.verify().damaged == {}
    assert format_1.run().cached == 9


def test_saved_models_predict_as_they_did(format_1, tmp_path):
    np.save(new := tmp_path / "new.npy", np.arange(8.0)[:, None])
    assert format_1.predict("slope", new)["predictions"]["new"]["scores"]["up"] == pytest.approx(98.19, abs=0.02)
    best = format_1.predict("find", new)["results"]["new"][0]
    assert (best["label"], best["segment"], best["score"]) == ("up", [0.625, 4], pytest.approx(0.824, abs=0.002))


def fingerprint(network, specs):
    """It depends on the parameters' names and shapes, and on what the network does with them."""

    def drawn(name, *shape):
        return torch.tensor(np.random.RandomState(zlib.crc32(name.encode())).normal(size=shape)).float()

    for name, parameter in network.requires_grad_(False).named_parameters():
        parameter[...] = drawn(name, *parameter.shape) / (parameter[0].numel() if parameter.ndim else 1) ** 0.5
    span = torch.tensor([[0, 2.0]])
    streams = [Steps(drawn(s.name, 1, s.steps, *s.shape), torch.ones(1, s.steps, dtype=bool), span) for s in specs]
    outputs = network.eval()(streams)[0]
    return round(float((outputs * drawn("weighing", *outputs.shape)).sum()), 4)


def fingerprints(kind):
    if kind == "encoders":
        maps = ("c", "heatmaps", "heatmaps", (3, 24, 24), 4)
        specs = [Input("a", "arrays", "vectors", (5,), 32, name) for name in ("tcn", "lstm", "transformer")]
        specs += [Input(*maps, name) for name in ("conv3d", "pa3d")]
        return {spec.encoder: fingerprint(StreamNetwork(spec, 3), [spec]) for spec in specs}
    if kind == "fusions":
        names = ("add", "concat", "modulate", "lateral", "mfas", "vpn", "mmtm", "gate", "trear")
        return {name: fingerprint(FusedNetwork((SENSOR, SKELETON), name, 3), (SENSOR, SKELETON)) for name in names}
    designs = {
        name: LocalizerSpec((SENSOR,), 8.0, 24, 3, True, LocalizerSettings(model=name))
        for name in ("auto", "rpn", "mil")
    }
    return {name: fingerprint(build_localizer(design), [SENSOR]) for name, design in designs.items()}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("encoders", {"tcn": 0.726, "lstm": 0.6755, "transformer": -0.3173, "conv3d": 0.4156, "pa3d": 0.668}),
        (
            "fusions",
            {
                "add": 1.9146,
                "concat": 1.5771,
                "modulate": -4.6963,
                "lateral": -0.3588,
                "mfas": -1.1376,
                "vpn": 0.3989,
                "mmtm": 2.304,
                "gate": 0.2462,
                "trear": 0.2494,
            },
        ),
        ("localisers", {"auto": 0.0293, "rpn": -1.7994, "mil": 0.0567}),
    ],
)
def test_saved_weights_keep_their_meaning(kind, expected):
    assert fingerprints(kind) == pytest.approx(expected, rel=1e-3, abs=1e-3)
