"""The confusions and mistakes that a classifier's report shows."""

import math
from typing import NamedTuple

import numpy as np

from reelmill.train.classify.record import ClassifierRecord
from reelmill.train.results import method_rows
from reelmill.train.saved.folder import SavedExperiment

MAX_CLASSES = 40
MAX_MISTAKES = 20


class Mistake(NamedTuple):
    sample: str
    truth: str
    guess: str
    guess_percent: float
    truth_percent: float


def report_values(saved: SavedExperiment) -> dict[str, object]:
    record = saved.read(ClassifierRecord)
    method = record.result["method"]
    kind = "fusions" if method in record.result["fusions"] else "streams"
    probabilities = np.nan_to_num(saved.scores(f"{kind}/{method}/probabilities").mean(axis=0))
    targets = saved.scores("targets")
    details = _multi_label if targets.ndim == 2 else _single_label
    values = details(saved.scores("ids").tolist(), record.classes, targets, probabilities)
    return {"record": record, "rows": method_rows(record.result), **values}


def _single_label(
    ids: list[str], classes: list[str], targets: np.ndarray, probabilities: np.ndarray
) -> dict[str, object]:
    """A sample without any stream has no guess, and counts in its row's total only."""
    guesses = probabilities.argmax(axis=1)
    has_guess = probabilities.max(axis=1) > 0
    totals = np.bincount(targets, minlength=len(classes))
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (targets[has_guess], guesses[has_guess]), 1)
    errors = counts.sum(axis=0) + totals - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:MAX_CLASSES])
    confusion = [(classes[index], counts[index, shown].tolist(), int(totals[index])) for index in shown]

    mistakes = []
    for index in np.flatnonzero((guesses != targets) | ~has_guess):
        truth = targets[index]
        guess = guesses[index]
        guessed_name = classes[guess] if has_guess[index] else "(no stream)"
        percents = 100 * probabilities[index]
        mistakes.append(Mistake(ids[index], classes[truth], guessed_name, percents[guess], percents[truth]))
    mistakes.sort(key=lambda each: each.truth_percent - each.guess_percent)
    return {"confusion": confusion, "mistakes": mistakes[:MAX_MISTAKES]}


def _multi_label(
    ids: list[str], classes: list[str], targets: np.ndarray, probabilities: np.ndarray
) -> dict[str, object]:
    from sklearn.metrics import average_precision_score

    def named(is_chosen: np.ndarray) -> str:
        return ", ".join(np.array(classes)[is_chosen]) or "(none)"

    precisions = {}
    for name, truth, scores in zip(classes, targets.T, probabilities.T, strict=True):
        if truth.any():
            precisions[name] = 100 * average_precision_score(truth, scores)
    errors = np.abs(probabilities - targets).max(axis=1)
    mistakes = []
    for index in np.argsort(-errors)[:MAX_MISTAKES]:
        if errors[index] >= 0.5:
            guess = named(probabilities[index] > 0.5)
            mistakes.append(Mistake(ids[index], named(targets[index] > 0), guess, math.nan, math.nan))
    return {"precisions": precisions, "mistakes": mistakes}
