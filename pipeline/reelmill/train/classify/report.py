"""What a classifier's report shows of the method that it is judged by."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reelmill.evaluation.classes import average_precisions, guesses_of, is_right, memberships, with_no_opinion
from reelmill.train.classify.record import ClassifierRecord
from reelmill.train.results import Excerpt
from reelmill.train.saved.folder import SavedExperiment

MAX_CLASSES = 40
MAX_GROUPS = 40
MAX_MISTAKES = 20
CURVE_POINTS = np.linspace(0, 1, 101)


class Mistake(NamedTuple):
    sample: str
    excerpt: Excerpt
    truth: str
    guess: str
    # None where a sample can have several classes.
    guess_percent: float | None
    truth_percent: float | None


class ClassRow(NamedTuple):
    name: str
    samples: int
    # Percentages.
    precision: float
    recall: float
    f1: float
    average_precision: float


class GroupRow(NamedTuple):
    name: str
    samples: int
    accuracy: float


def report_values(saved: SavedExperiment) -> dict[str, object]:
    record = saved.read(ClassifierRecord)
    result = record.result
    method = "auto" if "auto" in result["fusions"] else result["method"]
    kind = "fusions" if method in result["fusions"] else "streams"
    probabilities = saved.scores(f"{kind}/{method}/probabilities").mean(axis=0)
    targets = saved.scores("targets")
    compared = {method: probabilities}
    if kind == "fusions":
        stream = result["best_stream"]
        compared[f"{stream} alone"] = saved.scores(f"streams/{stream}/probabilities").mean(axis=0)
    mistakes = _mistakes(saved, record.classes, targets, probabilities)
    return {
        "record": record,
        "method": method,
        "roc": {name: _mean_curve(_roc, each, targets) for name, each in compared.items()},
        "precision_recall": {name: _mean_curve(_precisions, each, targets) for name, each in compared.items()},
        "classes": _by_class(record.classes, targets, probabilities),
        "groups": _by_group(saved.scores("groups"), is_right(probabilities, targets)),
        "confusion": _confusion(record.classes, targets, probabilities) if targets.ndim == 1 else None,
        "mistakes": mistakes,
        "excerpts": [mistake.excerpt for mistake in mistakes],
    }


def _roc(is_member: np.ndarray, scores: np.ndarray) -> np.ndarray:
    from sklearn.metrics import roc_curve

    false_rates, true_rates, _ = roc_curve(is_member, scores)
    return np.interp(CURVE_POINTS, false_rates, true_rates)


def _precisions(is_member: np.ndarray, scores: np.ndarray) -> np.ndarray:
    from sklearn.metrics import precision_recall_curve

    # Both come in the order of falling recall, and end with a point that no threshold gives.
    precisions, recalls, _ = precision_recall_curve(is_member, scores)
    return precisions[-2::-1][np.searchsorted(recalls[-2::-1], CURVE_POINTS)]


def _mean_curve(
    curve: Callable[[np.ndarray, np.ndarray], np.ndarray], probabilities: np.ndarray, targets: np.ndarray
) -> list[float]:
    """At `CURVE_POINTS`, over each class against the rest. Empty if no class has both members and others."""
    members = memberships(targets, probabilities.shape[1]).T
    pairs = zip(members, with_no_opinion(probabilities, targets).T, strict=True)
    curves = [curve(is_member, scores) for is_member, scores in pairs if 0 < is_member.mean() < 1]
    return np.mean(curves, axis=0).tolist() if curves else []


def _guessed(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(samples, classes) bool."""
    if targets.ndim == 2:
        return probabilities > 0.5
    return memberships(guesses_of(probabilities), probabilities.shape[1])


def _by_class(classes: list[str], targets: np.ndarray, probabilities: np.ndarray) -> list[ClassRow]:
    """The worst first."""
    from sklearn.metrics import precision_recall_fscore_support

    members = memberships(targets, len(classes))
    guessed = _guessed(probabilities, targets)
    rows = []
    for index, average_precision in average_precisions(probabilities, targets).items():
        *shares, _ = precision_recall_fscore_support(
            members[:, index], guessed[:, index], average="binary", zero_division=0
        )
        percents = [100 * share for share in (*shares, average_precision)]
        rows.append(ClassRow(classes[index], int(members[:, index].sum()), *percents))
    return sorted(rows, key=lambda row: row.f1)


def _by_group(groups: np.ndarray, right: np.ndarray) -> list[GroupRow]:
    """The largest of the groups that have names, the worst first."""
    names, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    accuracies = 100 * np.bincount(numbers, right) / sizes
    rows = [GroupRow(*row) for row in zip(names.tolist(), sizes.tolist(), accuracies.tolist(), strict=True) if row[0]]
    largest = sorted(rows, key=lambda row: -row.samples)[:MAX_GROUPS]
    return sorted(largest, key=lambda row: row.accuracy)


def _confusion(classes: list[str], targets: np.ndarray, probabilities: np.ndarray) -> list[tuple[str, list[int], int]]:
    """A sample without any stream has no guess, and counts in its row's total only."""
    guesses = guesses_of(probabilities)
    has_guess = guesses >= 0
    totals = np.bincount(targets, minlength=len(classes))
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (targets[has_guess], guesses[has_guess]), 1)
    errors = counts.sum(axis=0) + totals - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:MAX_CLASSES])
    return [(classes[index], counts[index, shown].tolist(), int(totals[index])) for index in shown]


def _mistakes(
    saved: SavedExperiment, classes: list[str], targets: np.ndarray, probabilities: np.ndarray
) -> list[Mistake]:
    """The surest first."""
    ids, videos, spans = map(saved.scores, ("ids", "videos", "span_milliseconds"))
    members = memberships(targets, len(classes))
    guessed = _guessed(probabilities, targets)
    percents = 100 * np.nan_to_num(probabilities)
    wrong = np.flatnonzero(~is_right(probabilities, targets))
    errors = np.square(percents - 100 * members).sum(axis=1)
    mistakes: dict[str, Mistake] = {}
    for index in wrong[np.argsort(-errors[wrong], kind="stable")]:
        start, end = (spans[index] / 1000).tolist()
        excerpt = Excerpt(str(videos[index]), (start, end) if end else None)
        truth, guess = (", ".join(np.array(classes)[each[index]]) or "(none)" for each in (members, guessed))
        if np.isnan(probabilities[index, 0]):
            guess = "(no stream)"
        shown = (percents[index].max(), percents[index, targets[index]]) if targets.ndim == 1 else (None, None)
        # Several official splits may test the same sample.
        mistakes.setdefault(ids[index], Mistake(str(ids[index]), excerpt, truth, guess, *shown))
        if len(mistakes) == MAX_MISTAKES:
            break
    return list(mistakes.values())
