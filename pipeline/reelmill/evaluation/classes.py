"""Scoring a classifier's probabilities, with scikit-learn's definitions.

`probabilities` are (samples, classes), and NaN for a sample without a prediction, which counts as wrong.
`targets` are (samples,) classes, or (samples, classes) zeros and ones if a sample can have several.
"""

import warnings

import numpy as np

NO_GUESS = -1


def guesses_of(probabilities: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(probabilities[:, 0]), NO_GUESS, probabilities.argmax(axis=1))


def is_right(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(samples,). With several classes, all of them must be."""
    if targets.ndim == 1:
        return guesses_of(probabilities) == targets
    return ((probabilities > 0.5) == targets).all(axis=1) & ~np.isnan(probabilities[:, 0])


def memberships(targets: np.ndarray, classes: int) -> np.ndarray:
    """(samples, classes) bool."""
    return targets > 0 if targets.ndim == 2 else targets[:, None] == np.arange(classes)


def class_scores(probabilities: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """Percentages. There is no "auc" unless some class has both members and others."""
    from sklearn.metrics import roc_auc_score

    scores = {"accuracy": is_right(probabilities, targets).mean()}
    # scikit-learn warns of classes that are guessed, but that no sample has.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        scores |= (_one_class_each if targets.ndim == 1 else _several_classes_each)(probabilities, targets)
    members = memberships(targets, probabilities.shape[1])
    ranked = np.flatnonzero(members.any(axis=0) & ~members.all(axis=0))
    # With two classes, the first one's scores say nothing more.
    if targets.ndim == 1 and probabilities.shape[1] == 2:
        ranked = ranked[1:]
    if len(ranked):
        filled = with_no_opinion(probabilities, targets)
        scores["auc"] = np.mean([roc_auc_score(members[:, index], filled[:, index]) for index in ranked])
    return {name: 100 * float(score) for name, score in scores.items()}


def with_no_opinion(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Without NaN, for ranking samples."""
    return np.nan_to_num(probabilities, nan=1 / probabilities.shape[1] if targets.ndim == 1 else 0)


def average_precisions(probabilities: np.ndarray, targets: np.ndarray) -> dict[int, float]:
    """By class, for those that have members."""
    from sklearn.metrics import average_precision_score

    members = memberships(targets, probabilities.shape[1])
    filled = with_no_opinion(probabilities, targets)
    present = np.flatnonzero(members.any(axis=0)).tolist()
    return {index: average_precision_score(members[:, index], filled[:, index]) for index in present}


def main_score(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """The accuracy, or with several classes a sample, the mAP."""
    if targets.ndim == 1:
        return 100 * float(is_right(probabilities, targets).mean())
    return 100 * float(np.mean(list(average_precisions(probabilities, targets).values()) or [0]))


def _one_class_each(probabilities: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    from sklearn.metrics import balanced_accuracy_score, f1_score

    guesses = guesses_of(probabilities)
    classes = np.union1d(targets, guesses[guesses != NO_GUESS])
    balanced = balanced_accuracy_score(targets, guesses)
    return {
        "balanced_accuracy": balanced,
        "mean_class_accuracy": balanced,
        "macro_f1": f1_score(targets, guesses, labels=classes, average="macro", zero_division=0),
    }


def _several_classes_each(probabilities: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    from sklearn.metrics import balanced_accuracy_score, f1_score

    guesses = probabilities > 0.5
    by_class = list(zip(targets.T > 0, guesses.T, strict=True))
    f1_scores = [f1_score(truth, guess) for truth, guess in by_class if truth.any() or guess.any()]
    return {
        "balanced_accuracy": float(np.mean([balanced_accuracy_score(*pair) for pair in by_class])),
        "mean_class_accuracy": ((guesses == targets) & ~np.isnan(probabilities)).mean(),
        "macro_f1": float(np.mean(f1_scores or [0])),
        "mean_average_precision": main_score(probabilities, targets) / 100,
    }
