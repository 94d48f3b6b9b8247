import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from reelmill.config import load_config
from reelmill.train.classify import run_experiment
from reelmill.train.cohort import assemble
from reelmill.train.linear import LinearClassifier
from tests.helpers import MOTION, MOTION_STAGES, Project, drifting

STEPS = {"left": (-1, 0), "right": (1, 0), "down": (0, 1)}
STAGES = MOTION_STAGES | {"coarse": MOTION | {"grid": 1}}
EXPERIMENTS = {
    "one": {"inputs": ["motion"]},
    "late": {"inputs": ["motion", "coarse"], "fusion": "mean", "seeds": 2},
    "early": {"inputs": ["motion", "coarse"], "fusion": "concat"},
}
ROWS = [(f"{label}/{n}", label, f"g{n // 2}", "test" if n >= 8 else "train") for label in STEPS for n in range(10)]


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("classes"))
    for seed, (name, label, *_) in enumerate(ROWS):
        project.add(f"{name}.mp4", drifting(5, STEPS[label], seed=seed))
    project.configure(STAGES).run()
    shutil.rmtree(project.folder / "videos")
    return project


def labelled(project, rows):
    (project.folder / "labels.csv").write_text("\n".join(map(",".join, [("video", "label", "group", "split"), *rows])))
    return project.configure(STAGES, labels="labels.csv", experiments=EXPERIMENTS)


def train(project, name):
    return run_experiment(load_config(project.config), project.open(), name)


def test_logistic_regression_matches_scikit_learn():
    random = np.random.default_rng(0)
    targets = np.arange(90) % 3
    features = (random.normal(size=(90, 6)) + targets[:, None]) * random.uniform(0.1, 50, 6)
    model = LinearClassifier(torch.tensor(features), 3)
    model.fit(torch.tensor(features), torch.tensor(targets), penalty=4.0)
    expected = LogisticRegression(C=0.25, tol=1e-8).fit(scale(features), targets).predict_proba(scale(features))
    assert np.allclose(model(torch.tensor(features)).softmax(1).detach(), expected, atol=3e-3)


def test_train_reads_only_the_store_and_saves_what_it_made(extracted):
    results = labelled(extracted, ROWS).json("train")
    assert {name: result["accuracy"] for name, result in results.items()} == dict.fromkeys(EXPERIMENTS, 100)
    assert results["late"]["streams"].keys() == {"motion", "coarse"}
    folder = Path(results["late"]["folder"])
    record = json.loads((folder / "experiment.json").read_text())
    assert record["seeds"] == [0, 1] and record["inputs"]["motion"]["key"] == extracted.open()["motion"].key
    assert np.load(folder / "scores.npz")["probabilities"].shape == (2, 30, 3)


def test_test_labels_have_no_effect_on_the_model(extracted):
    honest = train(labelled(extracted, ROWS), "early")
    wrong = train(labelled(extracted, [(v, "left" if s == "test" else c, g, s) for v, c, g, s in ROWS[::-1]]), "early")
    first, second = (load_file(Path(result["folder"], "model.safetensors")) for result in (honest, wrong))
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert wrong["accuracy"] == pytest.approx(33.33)


def test_validation_is_held_out_by_group_from_training_data(extracted):
    config = load_config(labelled(extracted, ROWS).config)
    cohort = assemble(config, config.experiments["one"], [extracted.open()["motion"]])
    group_of = {video: group for video, _, group, _ in ROWS}
    for fit, held in cohort.folds(seed=0):
        assert not {group_of[cohort.ids[i]] for i in fit} & {group_of[cohort.ids[i]] for i in held}
        assert set(cohort.roles[fit]) == set(cohort.roles[held]) == {"train"}


def test_missing_samples_and_leaks_are_named(extracted):
    rows = [(*ROWS[0][:3], "test"), *ROWS[2:], ("lost", "left", "g9", "test")]
    result = train(labelled(extracted, rows), "one")
    assert result["missing"] == ["lost"]
    assert "without a label: left/1" in result["notes"][1] and "share a group" in result["notes"][2]


def test_class_folders_get_a_test_split(extracted):
    result = train(extracted.configure(STAGES, experiments=EXPERIMENTS), "one")
    assert (result["samples"]["train"], result["samples"]["test"], result["accuracy"]) == (24, 6, 100)
