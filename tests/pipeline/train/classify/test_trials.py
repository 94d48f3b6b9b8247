import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import reelmill
from reelmill import UserError
from reelmill.train import worker
from reelmill.train.classify import fitting
from tests.pipeline.train.streams import fill, saved_scores, subjects, train

RATES = [1e-7, 0.01]


@pytest.fixture
def sequences():
    streams, labels = subjects(rows=8)
    splits = ["split", *["train"] * 48, *["test"] * 24]
    return {"good": streams["good"]}, list(map(",".join, zip(labels, splits, strict=True)))


@pytest.fixture
def fitted(monkeypatch):
    fits = []
    run = worker.TrainingWorker.run
    monkeypatch.setattr(worker.TrainingWorker, "run", lambda self, fit: (fits.append(fit), run(self, fit)))
    return fits


def test_a_search_gives_the_model_of_its_best_trial_and_fits_nothing_twice(project, sequences, fitted):
    result = train(project, *sequences, epochs=8, width=16, search={"learning_rate": RATES})
    assert [(trial["settings"]["learning_rate"], trial["chosen"]) for trial in result["trials"]] == [
        (1e-7, False),
        (0.01, True),
    ]
    assert len(fitted) == 2 * 3 + 1
    table = list(csv.DictReader(Path(result["folder"], "trials.csv").read_text().splitlines()))
    assert [float(row["learning_rate"]) for row in table] == RATES

    fixed = train(project, *sequences, epochs=8, width=16, learning_rate=0.01)
    assert np.array_equal(*(saved_scores(each)["streams/good/probabilities"] for each in (result, fixed)))
    train(project, *sequences, epochs=8, width=16, search={"learning_rate": [*RATES, 1e-8]})
    assert len(fitted) == 3 * 3 + 1


def test_a_search_runs_on_ray_and_never_sees_the_tests_labels(project, sequences):
    streams, labels = sequences
    settings = {"epochs": 3, "search": {"encoder": ["linear", "tcn"], "width": [8, 16]}}
    honest = train(project, streams, labels, **settings)
    assert [list(trial["settings"].values()) for trial in honest["trials"]] == [["linear"], ["tcn", 8], ["tcn", 16]]
    shutil.rmtree(project.folder / "features/models")
    fill(project, streams, [line.replace("c1", "c2") if "test" in line else line for line in labels], **settings)
    assert project.json("train")["it"]["trials"] == honest["trials"]
    assert "encoder: tcn, width: 16" in project.command("train").stdout


@pytest.mark.parametrize(
    "setting", [{"learning_rate": 0.01}, {"batch_size": 2}, {"weight_decay": 0}, {"width": 8}, {"dropout": 0}]
)
def test_each_setting_changes_the_network_and_is_refused_without_one(project, sequences, setting):
    results = [train(project, *sequences, epochs=1, **own) for own in ({}, setting)]
    heads = [load_file(Path(each["folder"], "model.safetensors"))["0.0.model.head.1.weight"] for each in results]
    assert not np.array_equal(*heads)
    with pytest.raises(UserError, match=f"sets `{next(iter(setting))}`, which only a network uses"):
        train(project, *sequences, encoder="svm", **setting)


def test_epochs_are_refused_where_the_default_encoder_is_linear(project):
    with pytest.raises(UserError, match=r"its encoder is linear\. Remove that, or set `encoder: tcn`"):
        train(project, *subjects(), fusion="mean", epochs=3)


def test_a_model_of_another_width_predicts_what_it_scored(project, tmp_path):
    streams, labels = subjects(rows=8)
    calls = fill(project, streams, labels, fusion="trear", encoder={"good": "lstm"}, width=12, epochs=2)
    scores = saved_scores(calls.train(inline=True)["it"])
    found = calls.predict("it", {name: project.folder / f"{name}.npz" for name in streams}, inline=True)["predictions"]
    percents = [found[scores["ids"][0]]["scores"][name] for name in scores["classes"]]
    assert percents == pytest.approx(100 * scores["fusions/trear/probabilities"][0, 0], abs=0.05)


def test_a_curve_can_be_read_while_its_fit_runs(project, sequences, monkeypatch):
    def rows():
        (path,) = (project.folder / "features/models/curves").glob("good-seed0-*.csv")
        return list(csv.DictReader(path.read_text().splitlines()))

    seen = []
    crop = fitting.crop_together
    monkeypatch.setattr(fitting, "crop_together", lambda streams: (seen.append(len(rows())), crop(streams))[1])
    streams, labels = sequences
    train(project, streams, [line.replace("s3,train", "s3,val") for line in labels], epochs=4)
    assert sorted(set(seen)) == [0, 1, 2, 3]
    assert [row["epoch"] for row in rows()] == ["1", "2", "3", "4"]
    assert float(rows()[-1]["loss"]) < float(rows()[0]["loss"])
    assert float(rows()[-1]["validation"]) > 50


def test_a_hybrid_takes_an_experiment_as_it_is_and_refuses_settings_for_it(project):
    streams, labels = subjects(rows=8)
    calls = fill(project, streams | {"third": streams["poor"]}, labels)
    experiments = {
        "pair": {"inputs": ["good", "poor"], "encoder": {"good": "linear"}, "fusion": "concat", "epochs": 2},
        "third_alone": {"inputs": ["third"], "encoder": "linear"},
        "it": {"inputs": ["third_alone", "pair"], "fusion": "product"},
    }
    calls = reelmill.Project(calls.path, {"experiments": experiments})
    results = calls.train(inline=True)
    scores = saved_scores(results["it"])
    pair = scores["streams/pair/probabilities"][0]
    assert np.allclose(pair, saved_scores(results["pair"])["fusions/concat/probabilities"][0])
    product = pair * scores["streams/third_alone/probabilities"][0]
    assert np.allclose(
        scores["fusions/product/probabilities"][0], product / product.sum(axis=1, keepdims=True), atol=1e-5
    )
    files = {name: project.folder / f"{name}.npz" for name in ("good", "poor", "third")}
    found = calls.predict("it", files, inline=True)["predictions"][scores["ids"][0]]["scores"]
    assert found["c0"] == pytest.approx(100 * scores["fusions/product/probabilities"][0, 0, 0], abs=0.05)

    experiments["it"]["search"] = {"learning_rate": RATES}
    with pytest.raises(UserError, match="it only fuses other experiments"):
        reelmill.Project(calls.path, {"experiments": experiments}).train("it", inline=True)
