import csv
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn import metrics

import reelmill
from reelmill import UserError
from tests.pipeline.train.streams import fill, saved_scores, subjects, train


def assert_equals_scikit_learn(figures, probabilities, targets):
    guesses = probabilities.argmax(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(targets, guesses),
        "balanced_accuracy": metrics.balanced_accuracy_score(targets, guesses),
        "macro_f1": metrics.f1_score(targets, guesses, average="macro"),
        "auc": metrics.roc_auc_score(targets, probabilities, multi_class="ovr"),
    }
    assert {name: float(figures[name]) / 100 for name in expected} == pytest.approx(expected, abs=1e-4)


def test_each_subject_is_tested_once_and_the_table_equals_scikit_learn(project):
    result = train(project, *subjects(), folds="groups")
    scores = saved_scores(result)
    assert len(set(scores["ids"])) == len(scores["ids"]) == 72
    assert scores["folds"].tolist() == [f"s{int(name[1:]) // 12}" for name in scores["ids"]]
    assert result["samples"] == {"train": 72, "validation": 0, "test": 72}
    assert list(result["method_by_fold"]) == [f"s{number}" for number in range(6)]
    assert_equals_scikit_learn(result, scores["fusions/auto/probabilities"][0], scores["targets"])
    *rows, baseline = csv.DictReader(Path(result["folder"], "results.csv").read_text().splitlines())
    for row in rows:
        assert_equals_scikit_learn(row, scores[f"{row['kind']}s/{row['method']}/probabilities"][0], scores["targets"])
        assert float(row["accuracy_low"]) < float(row["accuracy"]) < float(row["accuracy_high"])
    assert float(baseline["accuracy"]) == result["baseline"] == 33.33


def test_leaving_out_subjects_of_real_sensor_data_equals_scikit_learn(project, data):
    stages = {"inertial": {"op": "arrays", "path": str(data / "utd_mhad/inertial"), "rate": 50}}
    experiments = {"it": {"inputs": ["inertial"], "encoder": "linear", "folds": "groups"}}
    project.configure(stages, labels=str(data / "utd_mhad/labels.csv"), experiments=experiments).run()
    result = reelmill.Project(project.config).train(inline=True)["it"]
    scores = saved_scores(result)
    assert (len(result["accuracy_by_fold"]), len(scores["ids"])) == (8, 861)
    assert result["accuracy"] > 50
    assert_equals_scikit_learn(result, scores["streams/inertial/probabilities"][0], scores["targets"])


@pytest.mark.parametrize("folds", ["groups", 4])
def test_labels_that_depend_only_on_the_subject_stay_at_chance(project, folds):
    random = np.random.default_rng(0)
    looks = random.normal(size=(80, 100))
    streams = {"x": {f"v{n}": looks[n // 5] + random.normal(0, 0.1, (1, 100)) for n in range(400)}}
    rows = [f"v{n},c{n // 5 % 2},s{n // 5}" for n in range(400)]
    honest = train(project, streams, ["video,label,subject", *rows], folds=folds)
    assert 35 < honest["accuracy"] < 65
    assert "not surely above" in honest["verdict"]
    assert train(project, streams, ["video,label,remark", *rows], folds=4)["accuracy"] > 95


@pytest.mark.parametrize(("people", "clips"), [(6, 12), (8, 10), (20, 5)])
def test_no_rule_learns_that_the_tested_class_is_the_one_that_training_has_least_of(project, people, clips):
    random = np.random.default_rng(people)
    streams = {name: {f"v{n}": random.normal(size=(1, 5)) for n in range(people * clips)} for name in "ab"}
    labels = ["video,label,subject", *(f"v{n},c{n // clips % 2},s{n // clips}" for n in range(people * clips))]
    result = train(project, streams, labels, folds="groups")
    accuracies = {name: each["accuracy"] for name, each in (result["streams"] | result["fusions"]).items()}
    assert all(30 < accuracy < 70 for accuracy in accuracies.values()), accuracies
    assert "beats" not in result["verdict"]


def test_a_folds_own_labels_and_values_change_nothing_that_it_predicts_with(project):
    streams, labels = subjects()
    before = train(project, streams, labels, folds="groups")
    streams["good"]["v0"] = 1000 * streams["good"]["v0"]
    labels[1:13] = [f"v{number},c0,s0" for number in range(12)]
    after = train(project, streams, labels, folds="groups")
    assert before["method_by_fold"]["s0"] == after["method_by_fold"]["s0"]
    name = "fusions/auto/probabilities"
    assert np.array_equal(saved_scores(before)[name][0, 1:12], saved_scores(after)[name][0, 1:12])
    assert not np.allclose(saved_scores(before)[name][0, 12:], saved_scores(after)[name][0, 12:])


def test_copies_share_a_fold(project):
    streams, labels = subjects()
    good = streams["good"] | {f"v{number + 36}": streams["good"][f"v{number}"] for number in range(36)}
    scores = saved_scores(train(project, {"good": good}, [line.rpartition(",")[0] for line in labels], folds=5))
    fold_of = dict(zip(scores["ids"], scores["folds"], strict=True))
    assert len(set(fold_of.values())) == 5
    assert all(fold_of[f"v{number}"] == fold_of[f"v{number + 36}"] for number in range(36))


def test_the_saved_model_has_seen_every_sample(project):
    streams, labels = subjects()
    result = train(project, {"good": streams["good"]}, labels, folds=3)
    mean = load_file(Path(result["folder"], "model.safetensors"))["0.0.model.prepares.0.mean"]
    assert np.allclose(mean, np.mean(list(streams["good"].values()), axis=(0, 1)), atol=1e-6)


def test_folds_use_all_splits_unless_one_is_named(project):
    streams, labels = subjects()
    splits = ["split", *["train"] * 48, *["test"] * 20, *["unused"] * 4]
    labels = list(map(",".join, zip(labels, splits, strict=True)))
    assert train(project, {"good": streams["good"]}, labels, folds=2)["samples"]["test"] == 68
    assert train(project, {"good": streams["good"]}, labels, folds=2, train_split="train")["samples"]["test"] == 48


@pytest.mark.parametrize(
    ("folds", "title", "message"),
    [(7, "subject", "too few for 7 folds. Set `folds: 6`"), ("groups", "remark", "needs every sample's group")],
)
def test_folds_that_cannot_be_made_are_refused(project, folds, title, message):
    streams, labels = subjects()
    with pytest.raises(UserError, match=message):
        train(project, streams, [f"video,label,{title}", *labels[1:]], folds=folds)


def official_lists(folder, layout):
    """Each split tests on another 18 of the 72 videos, and the second also on 6 of the first's."""
    folder.mkdir()
    tests = {1: range(18), 2: range(12, 36), 3: range(54, 72)}
    for split, tested in tests.items():
        for label in range(3) if layout == "hmdb51" else ():
            lines = [f"v{n}.avi {2 if n in tested else 1}\n" for n in range(label, 72, 3)]
            (folder / f"c{label}_test_split{split}.txt").write_text("".join(lines))
        for name, is_test in (("train", False), ("test", True)) if layout == "ucf101" else ():
            lines = [f"c{n % 3}/v{n}.avi\n" for n in range(72) if (n in tested) == is_test]
            (folder / f"{name}list0{split}.txt").write_text("".join(lines))


@pytest.mark.parametrize(
    ("layout", "one", "several"),
    [("hmdb51", "*_test_split{}.txt", "*_test_split*.txt"), ("ucf101", "trainlist0{}.txt", "")],
)
def test_official_splits_give_the_mean_of_running_each(project, layout, one, several):
    official_lists(project.folder / "lists", layout)
    streams = {"good": subjects()[0]["good"]}
    alone = [train(project, streams, f"lists/{one.format(split)}") for split in (1, 2, 3)]
    calls = fill(project, streams, f"lists/{several}")
    calls.run(check_labels=True)
    result = calls.train(inline=True)["it"]
    assert list(result["accuracy_by_fold"].values()) == [each["accuracy"] for each in alone]
    for figure in ("accuracy", "macro_f1", "auc", "baseline"):
        assert result[figure] == pytest.approx(np.mean([each[figure] for each in alone]), abs=0.011)
    assert result["samples"] == {"train": 72, "validation": 0, "test": 54}
    with pytest.raises(UserError, match="cannot use 3 official splits"):
        train(project, streams, "lists", folds=2)
