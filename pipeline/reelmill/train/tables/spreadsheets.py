"""Results as CSV files."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reelmill.train.results import Result, Trial
from reelmill.train.tables.rows import rows_of
from reelmill.utils.files import atomically

# New ones go last, for programs that count columns.
COLUMNS = (
    "accuracy",
    "accuracy_spread",
    "mean_class_accuracy",
    "mean_average_precision",
    "map_average",
    "map_spread",
    "validation",
    "parameters",
    "seconds",
    "frame_auc",
    "frame_auc_within",
    "frame_accuracy",
    "edit",
    "f1@0.1",
    "f1@0.25",
    "f1@0.5",
    "point_accuracy",
    "balanced_accuracy",
    "macro_f1",
    "auc",
    "accuracy_low",
    "accuracy_high",
    "baseline",
    "gain",
    "p_value",
    "validation_loss",
    "map_low",
    "map_high",
    "frame_auc_low",
    "frame_auc_high",
)
# Figures that hold several numbers. Each becomes a column such as `f1@0.5`.
SEVERAL = {"f1": "f1", "map": "map", "accuracy_by_fold": "accuracy", "map_by_fold": "map_average"}


def write_results(path: Path, results: Mapping[str, Result]) -> None:
    lines = []
    for experiment, result in results.items():
        for row in rows_of(result):
            names = {"experiment": experiment, "kind": row.kind, "method": row.name}
            lines.append(names | _numbers({"baseline": result.get("baseline"), **row.figures}))
    _write(path, lines)


def write_trials(path: Path, trials: Sequence[Trial]) -> None:
    lines = []
    for trial in trials:
        lines.append({key: value for key, value in trial.items() if key != "settings"} | trial["settings"])
    _write(path, lines)


def _numbers(figures: dict[str, Any]) -> dict[str, object]:
    numbers = {column: figures.get(column) for column in COLUMNS}
    for name in ("accuracy", "map", "frame_auc"):
        numbers[f"{name}_low"], numbers[f"{name}_high"] = figures.get(f"{name}_interval", (None, None))
    for name, title in SEVERAL.items():
        numbers |= {f"{title}@{key}": number for key, number in figures.get(name, {}).items()}
    return numbers


def _write(path: Path, lines: Sequence[Mapping[str, object]]) -> None:
    titles = list(dict.fromkeys(title for line in lines for title in line))
    with atomically(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(titles)
        writer.writerows([_inert(line.get(title)) for title in titles] for line in lines)


def _inert(cell: object) -> object:
    """A spreadsheet would run a name that begins like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
