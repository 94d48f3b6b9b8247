import numpy as np
import pytest
import torch

from reelmill.train.classify import fitting
from reelmill.train.data.steps import Steps
from reelmill.train.fusion.mismatching import mismatch_rates, mismatched
from tests.pipeline.train.streams import subjects, train


def test_a_stream_is_mismatched_by_how_far_it_is_behind_and_its_targets_go_with_it():
    torch.manual_seed(0)
    targets = torch.arange(2000)
    stream = Steps(targets.view(-1, 1, 1), torch.ones(2000, 1, dtype=bool), torch.ones(2000, 2))
    streams, side_targets = mismatched([stream] * 3, targets, mismatch_rates([80, 20, 0]))
    assert [(own != targets).float().mean() for own in side_targets] == pytest.approx([0, 0.75, 0.9], abs=0.03)
    assert all(torch.equal(each.values.ravel(), own) for each, own in zip(streams, side_targets, strict=True))


def test_a_stream_that_can_only_be_memorised_no_longer_drags_an_early_method_down(project, monkeypatch):
    streams, labels = subjects(people=20, rows=8, noises=(0.35, 0))
    random = np.random.default_rng(0)
    streams["poor"] = {name: random.normal(size=(1, 60)).repeat(8, axis=0) for name in streams["poor"]}
    settings = {"fusion": "add", "encoder": "tcn", "width": 32, "epochs": 30, "folds": 2}
    assert train(project, streams, labels, **settings)["gain"] > -3
    monkeypatch.setattr(fitting, "mismatch_rates", lambda scores: [0, 0])
    assert train(project, streams, labels, **settings | {"epochs": 31})["gain"] < -3


def test_an_early_method_beside_linear_models_finds_what_only_both_streams_tell(project):
    random = np.random.default_rng(0)
    signs = random.choice([-1, 1], (200, 2))
    streams = {
        name: {f"v{n}": random.normal(signs[n, side], 0.2, (1, 4)) for n in range(200)}
        for side, name in enumerate("ab")
    }
    labels = ["video,label", *(f"v{n},c{signs[n].prod() > 0}" for n in range(200))]
    fusions = train(project, streams, labels, fusion=["product", "modulate"], epochs=30, width=32)["fusions"]
    assert fusions["product"]["accuracy"] < 80
    assert fusions["modulate"]["accuracy"] > 95
