"""Stacking with trees.

One example is one class of one sample: is it the true one, given each stream's opinion of it? All classes
share the trees, so a few samples a class are enough, and the trees do not grow with the number of classes.
"""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from reelmill.train.fusion.remembering import remembered
from reelmill.train.fusion.rules import HeldOut, log_scores, mean, normalised, product, weighted

TREES = 200
MAX_EXAMPLES = 100_000


def _examples(scores: np.ndarray, held_out: HeldOut) -> np.ndarray:
    """(samples * classes, features): the class's score and its lead, by each stream and by two simple rules."""
    opinions = np.concatenate([scores, [product(scores), weighted(scores, held_out)]])
    logs = log_scores(np.where(np.isnan(opinions), 1 / scores.shape[2], opinions))
    second, best = np.moveaxis(np.partition(logs, -2, axis=2)[..., -2:, None], 2, 0)
    return np.concatenate([logs, logs - np.where(logs == best, second, best)]).reshape(2 * len(logs), -1).T


def _fitted(model: Any, held_out: HeldOut) -> Any:
    is_true = np.eye(held_out.scores.shape[2], dtype=bool)[held_out.targets].ravel()
    # Beyond the limit, keep the true classes and the likeliest wrong ones.
    kept = np.argsort(-(is_true + mean(held_out.scores).ravel()), kind="stable")[: max(MAX_EXAMPLES, 2 * is_true.sum())]
    return model.fit(_examples(held_out.scores, held_out)[kept], is_true[kept])


@remembered
def _forest(held_out: HeldOut) -> Any:
    return _fitted(RandomForestClassifier(TREES, min_samples_leaf=10, random_state=held_out.seed), held_out)


@remembered
def _boosted_stumps(held_out: HeldOut) -> Any:
    stump = DecisionTreeClassifier(max_depth=1)
    return _fitted(
        AdaBoostClassifier(stump, n_estimators=TREES // 2, learning_rate=0.5, random_state=held_out.seed), held_out
    )


def random_forest(scores: np.ndarray, held_out: HeldOut) -> np.ndarray:
    forest = _forest(held_out)
    # The product rule breaks the ties that trees leave.
    return normalised(
        forest.predict_proba(_examples(scores, held_out))[:, 1].reshape(scores.shape[1:]) + 1e-3 * product(scores)
    )


def adaboost(scores: np.ndarray, held_out: HeldOut) -> np.ndarray:
    boosted = _boosted_stumps(held_out)
    # scikit-learn divides the votes by their total weight. Undone, they are log odds.
    odds = boosted.decision_function(_examples(scores, held_out)) * boosted.estimator_weights_.sum() / 2
    return softmax(odds.reshape(scores.shape[1:]) + 1e-3 * product(scores), axis=1)
