import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from reelmill.train.classify.linear_fitting import Problems, Solutions, fit_logistic
from reelmill.train.data import dataset
from tests.pipeline.train.streams import fill, subjects, train

TARGETS = np.arange(90) % 3
FEATURES = np.random.default_rng(0).normal(size=(90, 6)) + TARGETS[:, None] - 1


def logits(targets, weights):
    problems = Problems(*map(torch.tensor, (FEATURES, targets, weights)))
    solutions = Solutions.zeros(problems, 3)
    fit_logistic(solutions, problems, penalty=4.0)
    return solutions.logits(problems.features).mT


def test_each_of_several_regressions_matches_scikit_learn():
    weights = np.stack([np.ones(90), np.arange(90) < 50, 1.0 + TARGETS])
    for own, found in zip(weights, logits(TARGETS, weights), strict=True):
        expected = LogisticRegression(C=0.25, tol=1e-8).fit(FEATURES, TARGETS, own).predict_proba(FEATURES)
        assert np.allclose(found.softmax(1), expected, atol=3e-3)


def test_several_labels_match_scikit_learn():
    members = np.eye(3, dtype=np.int8)[TARGETS] | (FEATURES[:, :3] > 1)
    expected = OneVsRestClassifier(LogisticRegression(C=0.25, tol=1e-8)).fit(FEATURES, members).predict_proba(FEATURES)
    assert np.allclose(logits(members, np.ones((1, 90)))[0].sigmoid(), expected, atol=3e-3)


def test_a_large_set_is_validated_on_one_fold_but_fitted_whole(project, monkeypatch):
    """Each subject has a class of its own, which a model that left that subject out could not name."""
    monkeypatch.setattr(dataset, "MAX_CROSS_VALIDATED", 10)
    random = np.random.default_rng(0)
    streams = {"x": {f"v{n}": np.eye(12)[None, n % 12] + random.normal(0, 0.01, 12) for n in range(132)}}
    rows = [f"v{n},c{n % 12},s{n % 12}{'x' * (n > 119)},{'test' if n > 119 else 'train'}" for n in range(132)]
    assert train(project, streams, ["video,label,subject,split", *rows])["accuracy"] == 100


@pytest.mark.parametrize("class_is_in", ["length", "direction"])
def test_rows_are_scaled_to_one_length_only_where_that_helps(project, class_is_in):
    random = np.random.default_rng(0)
    arrays = {}
    for number in range(120):
        label = number % 3
        if class_is_in == "length":
            arrays[f"v{number}"] = (1 + label) * random.normal(1, 0.05, (1, 3))
        else:
            arrays[f"v{number}"] = random.lognormal(0, 3) * random.normal(1 + np.eye(3)[label], 0.05, (1, 3))
    calls = fill(project, {"x": arrays}, subjects(people=10)[1], folds=3)
    assert calls.train(inline=True)["it"]["accuracy"] > 97
    assert calls.predict("it", project.folder / "x.npz", inline=True)["predictions"]["v4"]["label"] == "c1"
