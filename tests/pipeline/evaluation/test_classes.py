import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from reelmill.evaluation.classes import class_scores


def test_a_sample_without_a_prediction_is_wrong_but_is_no_class():
    probabilities = np.array([[0.9, 0.1], [0.4, 0.6], [np.nan, np.nan], [0.3, 0.7], [0.2, 0.8]])
    scores = class_scores(probabilities, np.array([0, 0, 1, 1, 1]))
    expected = {"accuracy": 3 / 5, "balanced_accuracy": 7 / 12, "macro_f1": 2 / 3, "auc": 5 / 6}
    assert {name: scores[name] / 100 for name in expected} == pytest.approx(expected)


def test_a_test_of_one_class_has_no_auc():
    assert "auc" not in class_scores(np.array([[0.9, 0.1], [0.4, 0.6]]), np.array([0, 0]))


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(2, 5))
def test_several_labels_are_scored_as_by_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    targets = np.vstack([np.eye(classes), random.integers(2, size=(20, classes))]).astype(np.int8)
    probabilities = random.random(targets.shape)
    scores = class_scores(probabilities, targets)
    expected = {
        "accuracy": metrics.accuracy_score(targets, probabilities > 0.5),
        "macro_f1": metrics.f1_score(targets, probabilities > 0.5, average="macro"),
        "auc": metrics.roc_auc_score(targets, probabilities),
        "mean_average_precision": metrics.average_precision_score(targets, probabilities),
    }
    assert {name: scores[name] / 100 for name in expected} == pytest.approx(expected)
