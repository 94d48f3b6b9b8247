"""A trained experiment's report, made from its folder alone."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reelmill.report.pages import write_page
from reelmill.train.saved.folder import RECORD, table_rows
from reelmill.utils.files import read_json
from reelmill.utils.progress import say

REPORT = "report.html"
MAX_CLASSES, MAX_EDGES, MAX_MISTAKES = 40, 150, 20


class Mistake(NamedTuple):
    sample: str
    truth: str
    guess: str
    guess_percent: float
    truth_percent: float


def write_report(folder: Path) -> str | None:
    """The page's path, or None in a store that cannot be written."""
    if not (folder / REPORT).exists():
        record = read_json(folder / RECORD)
        values = _classifier(folder, record) if "methods" in record else {"graph": _graph(record)}
        try:
            write_page(folder / REPORT, "training.html", title=record["name"], record=record, **values)
        except OSError as error:
            say(f"{folder / REPORT} was not written: {error.strerror}.")
            return None
    return str(folder / REPORT)


def _classifier(folder: Path, record: dict[str, Any]) -> dict[str, Any]:
    result = record["result"]
    kind = "fusions" if result["method"] in result["fusions"] else "streams"
    with np.load(folder / "scores.npz", allow_pickle=False) as file:
        ids, classes, targets = file["ids"].tolist(), file["classes"].tolist(), file["targets"]
        probabilities = np.nan_to_num(file[f"{kind}/{result['method']}/probabilities"].mean(axis=0))
    details = _multi_label if targets.ndim == 2 else _single_label
    return {"rows": [row[1:] for row in table_rows({"": result})], **details(ids, classes, targets, probabilities)}


def _single_label(ids: list[str], classes: list[str], targets: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    """A sample without any stream has no guess, and counts in its row's total only."""
    guesses, has_guess = probabilities.argmax(axis=1), probabilities.any(axis=1)
    counts, totals = np.zeros((len(classes), len(classes)), int), np.bincount(targets, minlength=len(classes))
    np.add.at(counts, (targets[has_guess], guesses[has_guess]), 1)
    errors = counts.sum(axis=0) + totals - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:MAX_CLASSES])
    mistakes = [
        Mistake(
            name, classes[truth], classes[guess] if row.any() else "(no stream)", 100 * row[guess], 100 * row[truth]
        )
        for name, truth, guess, row in zip(ids, targets, guesses, probabilities, strict=True)
        if guess != truth or not row.any()
    ]
    return {
        "confusion": [(classes[n], counts[n, shown].tolist(), int(totals[n])) for n in shown],
        "mistakes": sorted(mistakes, key=lambda each: each.truth_percent - each.guess_percent)[:MAX_MISTAKES],
    }


def _multi_label(ids: list[str], classes: list[str], targets: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    from sklearn.metrics import average_precision_score

    def named(is_chosen: np.ndarray) -> str:
        return ", ".join(np.array(classes)[is_chosen]) or "(none)"

    errors = np.abs(probabilities - targets).max(axis=1)
    return {
        "precisions": {
            name: 100 * average_precision_score(truth, scores)
            for name, truth, scores in zip(classes, targets.T, probabilities.T, strict=True)
            if truth.any()
        },
        "mistakes": [
            Mistake(ids[n], named(targets[n] > 0), named(probabilities[n] > 0.5), math.nan, math.nan)
            for n in np.argsort(-errors)[:MAX_MISTAKES]
            if errors[n] >= 0.5
        ],
    }


def _graph(record: dict[str, Any]) -> dict[str, Any]:
    """Classes on a unit circle, and the strongest links: the share of one class's videos that also show the other."""
    edges = sorted(record["co_occurrence"], key=lambda edge: -edge[2])[:MAX_EDGES]
    linked = {number for edge in edges for number in edge[:2]}
    numbers = sorted(linked if len(record["classes"]) > MAX_CLASSES else range(len(record["classes"])))
    angles = {number: 2 * math.pi * (place + 0.5) / len(numbers) for place, number in enumerate(numbers)}
    nodes = {number: (record["classes"][number], math.sin(angle), -math.cos(angle)) for number, angle in angles.items()}
    return {
        "nodes": list(nodes.values()),
        "edges": [(nodes[first], nodes[second], share) for first, second, share in edges],
    }
