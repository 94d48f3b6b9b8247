from pathlib import Path

import numpy as np
import pytest
import torch

from reelmill import UserError
from reelmill.config.schema import RpnSettings
from reelmill.train.localize import rpn
from tests.pipeline.train.localize.recordings import train


def test_every_switch_of_rpn_changes_the_predictions(recordings):
    switches = [
        {},
        {"prototypes": "free"},
        {"prototypes": "linear"},
        {"clustering": 0.0},
        {"suppression": 0.0},
        {"prototype_updates": 0},
    ]
    switches += [{name: False} for name, value in RpnSettings() if value is True]
    np.savez(recordings.folder / "words.npz", hop=[1, 0], Skip=[1, 1], jump=[0, 1])
    settings = [{"rpn": each} for each in switches] + [{"label_features": "words.npz"}]
    folders = [train(recordings, inputs="slow", model="rpn", epochs=1, **each)["folder"] for each in settings]
    assert len({Path(folder, "predictions-0.json").read_text() for folder in folders}) == len(settings)
    with pytest.raises(UserError, match='Did you mean "clustering"'):
        train(recordings, model="rpn", rpn={"cluster": 1})


def test_the_graph_layer_worked_example():
    graph = rpn.co_occurrence(torch.tensor([[1.0, 1, 0], [0, 1, 0], [0, 0, 0]]))
    assert graph.tolist() == [[0, 1, 0], [0.5, 0, 0], [0, 0, 0]]
    layer = rpn.GraphLayer(1, 1, separate_weights=True).requires_grad_(False)
    layer.own.weight.fill_(1), layer.neighbours.weight.fill_(10)
    expected = [1 / 2 + 10 * 2 / 3**0.5, 2 / 1.5 + 10 * 0.5 / 3**0.5, 3]
    assert torch.allclose(layer(torch.tensor([[1.0], [2], [3]]), graph).ravel(), torch.tensor(expected))


def test_similarity_is_negative_distance_and_an_update_moves_halfway_to_the_nearest_rows():
    torch.manual_seed(0)
    branch = rpn.Branch(4, torch.eye(2), RpnSettings(prototype_updates=1))
    rows = torch.randn(1, 8, 4)
    prototypes = torch.randn(2, 4)
    distances = torch.cdist(torch.layer_norm(rows, [4]), torch.layer_norm(prototypes, [4])[None])
    assert torch.allclose(branch.similarity(rows, prototypes), -(distances**2) / 2, atol=1e-2)
    assert torch.allclose(
        branch.adapted(rows, prototypes, 1)[0], (prototypes + rows[0, distances[0].argmin(dim=0)]) / 2
    )
