import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import reelmill
from reelmill import UserError
from reelmill.config import load_config
from reelmill.config.schema import RpnSettings
from reelmill.train import experiments as training
from reelmill.train.localize import rpn, sequences
from reelmill.train.localize.localizer import Activations, top_mean
from reelmill.train.localize.mil import Mil
from reelmill.train.saved.finding import latest_folder
from tests.project import Project

CLASSES = ("hop", "skip", "jump")
STAGES = {"slow": {"op": "arrays", "path": "slow", "rate": 2}, "fast": {"op": "arrays", "path": "fast", "rate": 8}}


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    """Recordings of noise, in which an action raises its own channel. Every eighth has none."""
    project = Project(tmp_path_factory.mktemp("recordings"))
    random = np.random.default_rng(0)
    database = {}
    for number in range(64):
        seconds = int(random.integers(16, 30))
        labels = [number % 3, number // 3 % 3][: 0 if number % 8 == 0 else 1 + number % 2]
        starts = [int(random.integers(1, 4)) + 8 * index for index in range(len(labels))]
        for name, stage in STAGES.items():
            rows = random.normal(0, 0.3, (seconds * stage["rate"], 5))
            for label, start in zip(labels, starts, strict=True):
                rows[start * stage["rate"] : (start + 4) * stage["rate"], label] += 1.5
            (project.folder / name).mkdir(exist_ok=True)
            np.save(project.folder / name / f"r{number}", rows)
        annotations = [
            {"label": CLASSES[c], "segment": [start, start + 4]} for c, start in zip(labels, starts, strict=True)
        ]
        database[f"r{number}"] = {"subset": "training" if number < 48 else "validation", "annotations": annotations}
    (project.folder / "labels.json").write_text(json.dumps({"database": database}))
    project.configure(STAGES).run()
    return project


@pytest.fixture
def recordings(extracted, tmp_path):
    return Project(shutil.copytree(extracted.folder, tmp_path / "copy"))


def train(project, **settings):
    experiment = {"task": "localize", "inputs": list(STAGES), "epochs": 20} | settings
    return training.train(
        load_config(project.configure(STAGES, labels="labels.json", experiments={"it": experiment}).config)
    )["it"]


@pytest.mark.parametrize(("model", "fusion"), [("mil", "late"), ("rpn", "late"), ("rpn", "early"), ("auto", "early")])
def test_actions_are_found_from_video_labels(recordings, model, fusion):
    assert train(recordings, model=model, fusion=fusion)["map"]["0.3"] > 75


@pytest.mark.parametrize("model", ["auto", "mil", "rpn"])
def test_short_actions_are_found_in_a_far_longer_video_than_any_in_training(recordings, model):
    folder = train(recordings, model=model)["folder"]
    for name, stage in STAGES.items():
        rows = np.random.default_rng(0).normal(0, 0.3, (600 * stage["rate"], 5))
        for label in range(3):
            rows[(100 + 200 * label) * stage["rate"] :][: 4 * stage["rate"], label] += 1.5
        np.save(recordings.folder / name / "long", rows)
    files = {name: recordings.folder / name / "long.npy" for name in STAGES}
    found = reelmill.Project(recordings.config).predict(folder, files)["results"]["long"]
    for label, name in enumerate(CLASSES):
        best = max((each for each in found if each["label"] == name), key=lambda each: each["score"])
        assert np.mean(best["segment"]) == pytest.approx(102 + 200 * label, abs=2)


def test_the_results_can_be_scored_again_and_predict_agrees(recordings):
    result = train(recordings)
    assert result["map_average"] > 85
    saved = Path(result["folder"], "predictions-0.json")
    assert recordings.json("evaluate", saved, "--labels", "labels.json")["map"] == result["map"]
    assert result["protocol"] in recordings.command("train").stdout
    found = recordings.json("predict", "it", "slow=slow/r50.npy", "fast=fast/r50.npy")["results"]["r50"]
    expected = json.loads(saved.read_text())["results"]["r50"]
    assert found[0]["label"] == expected[0]["label"] == "jump"
    assert found[0]["segment"] == expected[0]["segment"]


@pytest.mark.parametrize("model", ["auto", "rpn"])
def test_training_never_reads_segment_times(recordings, model):
    def weights():
        result = train(recordings, model=model, epochs=2)
        tensors = load_file(Path(result["folder"], "model.safetensors"))
        shutil.rmtree(recordings.folder / "features/models")
        return tensors

    before = weights()
    labels = json.loads((recordings.folder / "labels.json").read_text())
    for video in labels["database"].values():
        for annotation in video["annotations"]:
            annotation["segment"] = sorted(np.random.default_rng(len(str(video))).uniform(0, 15, 2))
    (recordings.folder / "labels.json").write_text(json.dumps(labels))
    after = weights()
    assert all(np.array_equal(before[name], after[name]) for name in before)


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


@pytest.mark.parametrize(("model", "fits"), [("auto", 2), ("mil", 1)])
def test_smoothing_is_trained_again_only_where_training_uses_it(recordings, model, fits):
    for seconds in (0, 2):
        train(recordings, model=model, epochs=1, smooth_seconds=seconds)
    assert len(recordings.files("fits/*.safetensors")) == fits


def test_a_name_means_the_model_that_the_config_states(recordings):
    folder = train(recordings, epochs=1)["folder"]
    other = reelmill.Project(recordings.config, {"experiments.it.model": "mil"})
    with pytest.raises(UserError, match="is not trained as"):
        other.predict("it", {"slow": recordings.folder / "slow/r50.npy"})
    assert other.train(["it"])["it"]["folder"] == str(latest_folder(other.config, "it")) != folder
    assert str(latest_folder(load_config(recordings.config), "it")) == folder


def test_a_test_action_without_times_is_refused_before_training(recordings):
    rows = ["video,label,start,end,split", "r1,a,,,train", "r2,b,,,train", "r3,a,1,2,test", "r4,b,,,test"]
    (recordings.folder / "some.csv").write_text("\n".join(rows))
    with pytest.raises(UserError, match=r'some.csv:5: "b" has no start and end'):
        train(recordings, labels="some.csv")
    assert not recordings.files("*.safetensors")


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


def test_padding_never_counts_and_batches_waste_little_on_it():
    values = torch.arange(24.0).view(1, 24, 1).repeat(2, 1, 1)
    mask = torch.arange(24) < torch.tensor([[24], [16]])
    assert top_mean(values, mask).ravel().tolist() == [22, 14.5]
    lengths = np.random.default_rng(0).lognormal(5.5, 0.8, 200).clip(max=750)
    batches = sequences.by_length(np.arange(200), lengths, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(200))
    assert sum(lengths[batch].max() * len(batch) for batch in batches) < 1.35 * lengths.sum()


def test_a_class_that_every_training_video_has_is_refused(recordings):
    labels = json.loads((recordings.folder / "labels.json").read_text())
    for video in labels["database"].values():
        video["annotations"].append({"label": "stand", "segment": [0, 1]})
    (recordings.folder / "labels.json").write_text(json.dumps(labels))
    with pytest.raises(reelmill.UserError, match="every training video has stand"):
        train(recordings)


def test_activations_that_are_no_probabilities_are_refused(recordings, monkeypatch):
    def raw_logits(self, branch, embedded):
        logits = self.heads[branch](embedded.values)[..., :3]
        return Activations(logits, logits.mean(dim=1))

    monkeypatch.setattr(Mil, "activations", raw_logits)
    with pytest.raises(reelmill.UserError, match="not from 0 to 1"):
        train(recordings, model="mil", epochs=1)
