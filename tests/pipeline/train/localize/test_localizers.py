import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from sklearn.metrics import roc_auc_score

import reelmill
from reelmill import UserError
from reelmill.config import load_config
from reelmill.train.localize.localizer import Activations, top_mean
from reelmill.train.localize.mil import Mil
from reelmill.train.saved.finding import latest_folder
from tests.pipeline.train.localize.recordings import CLASSES, STAGES, train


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


def test_predict_shows_the_sure_segments_unless_asked_for_all(recordings):
    folder = Path(train(recordings, supervision="segments")["folder"])
    files = ("slow=slow/r49.npy", "fast=fast/r49.npy")
    sure = recordings.json("predict", "it", *files)
    assert sorted(each["label"] for each in sure["results"]["r49"]) == ["skip", "skip"]
    everything = recordings.json("predict", "it", *files, "--all", "--rows", "rows.npz")["results"]["r49"]
    assert len(everything) > 2
    assert [each for each in everything if each["score"] >= sure["threshold"]] == sure["results"]["r49"]
    assert np.allclose(np.load(recordings.folder / "rows.npz")["r49"], np.load(folder / "rows-0.npz")["r49"], atol=1e-4)
    assert "exists already" in recordings.command("predict", "it", *files, "--rows", "rows.npz", status=2).stderr


def test_the_saved_rows_give_the_reported_frame_scores(recordings):
    result = train(recordings, epochs=2)
    rows = np.load(Path(result["folder"], "rows-0.npz"))
    database = json.loads((recordings.folder / "labels.json").read_text())["database"]
    truth = {name: np.full(len(rows[name]), 3) for name in rows}
    for name, labels in truth.items():
        for action in database[name]["annotations"]:
            labels[slice(*np.multiply(action["segment"], 8))] = sorted(CLASSES).index(action["label"])
    true = np.concatenate(list(truth.values()))
    scores = np.concatenate([rows[name] for name in truth])
    assert result["frame_auc"] == pytest.approx(100 * roc_auc_score(true < 3, scores[:, 3]), abs=0.01)
    winners = np.column_stack([scores[:, :3], 1 - scores[:, 3]]).argmax(axis=1)
    assert result["frame_accuracy"] == pytest.approx(100 * np.mean(winners == true), abs=0.01)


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


def test_padding_never_counts():
    values = torch.arange(24.0).view(1, 24, 1).repeat(2, 1, 1)
    mask = torch.arange(24) < torch.tensor([[24], [16]])
    assert top_mean(values, mask).ravel().tolist() == [22, 14.5]


def test_a_class_that_every_training_video_has_is_refused(recordings):
    labels = json.loads((recordings.folder / "labels.json").read_text())
    for video in labels["database"].values():
        video["annotations"].append({"label": "stand", "segment": [0, 1]})
    (recordings.folder / "labels.json").write_text(json.dumps(labels))
    with pytest.raises(reelmill.UserError, match=r"every training video has stand.*`supervision: segments`"):
        train(recordings)
    assert train(recordings, supervision="segments")["ap_by_class"]["stand"] > 50


def test_activations_that_are_no_probabilities_are_refused(recordings, monkeypatch):
    def raw_logits(self, branch, embedded):
        logits = self.heads[branch](embedded.values)[..., :3]
        return Activations(logits, logits.mean(dim=1))

    monkeypatch.setattr(Mil, "activations", raw_logits)
    with pytest.raises(reelmill.UserError, match="not from 0 to 1"):
        train(recordings, model="mil", epochs=1)
