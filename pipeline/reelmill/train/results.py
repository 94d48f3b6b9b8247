"""What training and predicting return. These are plain dictionaries, the same as `--json` prints."""

import csv
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, NotRequired, cast

import numpy as np

# Before Python 3.12, pydantic cannot read the standard library's.
from typing_extensions import TypedDict

from reelmill.evaluation.frames import FrameScores
from reelmill.evaluation.segments import ResultFile
from reelmill.utils.files import atomically

CSV_COLUMNS = (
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
)
FRAME_TITLES = {
    "frame_auc": "AUC",
    "frame_auc_within": "AUC within",
    "frame_accuracy": "accuracy",
    "point_accuracy": "accuracy at points",
    "edit": "edit",
}


class Costs(TypedDict):
    seconds: float
    parameters: int


class Figures(Costs):
    """One method's scores, as percentages and as means over the seeds."""

    accuracy: float
    accuracy_spread: float
    mean_class_accuracy: float
    mean_average_precision: NotRequired[float]
    validation: NotRequired[float]
    conflict: NotRequired[float]
    uncertainty: NotRequired[float]


class Coverage(TypedDict):
    # By split.
    samples: dict[str, int]
    # Labelled samples that could not take part.
    missing: list[str]
    notes: list[str]
    # These are not saved, because a folder can move.
    folder: NotRequired[str]
    report: NotRequired[str | None]


class ClassificationResult(Figures, Coverage):
    """Its own figures are those of `method`, which it predicts with."""

    method: str
    streams: dict[str, Figures]
    fusions: dict[str, Figures]


class LocalizationFigures(FrameScores):
    """Percentages, as means over the seeds."""

    # By tIoU. It is empty if the test videos have no segments.
    map: dict[str, float]
    map_average: float | None
    map_spread: NotRequired[float]
    frame_auc_spread: NotRequired[float]
    ap_by_class: NotRequired[dict[str, float]]
    protocol: NotRequired[str]


class LocalizationResult(LocalizationFigures, Costs, Coverage):
    model: str
    supervision: NotRequired[str]


Result = ClassificationResult | LocalizationResult


class Wanted(NamedTuple):
    """What `predict` is asked for."""

    # A classifier's, in place of the one that it predicts with.
    method: str | None = None
    # A localiser's.
    all_segments: bool = False
    rows: bool = False


class Prediction(TypedDict):
    """It has `labels` in place of `label` if a sample can have several."""

    label: NotRequired[str]
    labels: NotRequired[list[str]]
    # Percentages by class, the highest first.
    scores: dict[str, float]


class PredictedClasses(TypedDict):
    predictions: dict[str, Prediction]
    # Sample -> the reason.
    failed: dict[str, str]


class PredictedSegments(ResultFile):
    failed: dict[str, str]
    # Segments that score less are left out, unless all were asked for. A model of reelmill 0.1 has none.
    threshold: float | None
    # If asked for: the classes, and for each sample (T, classes + 1) scores as in `rows-SEED.npz`.
    classes: NotRequired[list[str]]
    rows: NotRequired[dict[str, np.ndarray]]


Predictions = PredictedClasses | PredictedSegments


class MethodRow(NamedTuple):
    # "stream" or "fusion".
    kind: str
    name: str
    figures: Figures


def method_rows(result: ClassificationResult) -> list[MethodRow]:
    """The single streams come first."""
    streams = [MethodRow("stream", name, figures) for name, figures in result["streams"].items()]
    fusions = [MethodRow("fusion", name, figures) for name, figures in result["fusions"].items()]
    return streams + fusions


def frame_figures(result: LocalizationResult) -> dict[str, float]:
    """Those that it has, by their titles in a table."""
    figures = {title: cast(float, result.get(name)) for name, title in FRAME_TITLES.items() if name in result}
    return figures | {f"F1@{100 * float(tiou):.0f}": score for tiou, score in result.get("f1", {}).items()}


def by_task(results: Mapping[str, Result]) -> tuple[dict[str, ClassificationResult], dict[str, LocalizationResult]]:
    classifiers = {name: cast(ClassificationResult, each) for name, each in results.items() if "method" in each}
    localizers = {name: cast(LocalizationResult, each) for name, each in results.items() if "model" in each}
    return classifiers, localizers


def write_csv(path: Path, results: Mapping[str, Result]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["experiment", "kind", "method", *CSV_COLUMNS])
    for experiment, kind, method, figures in _csv_rows(results):
        numbers = [figures.get(column, "") for column in CSV_COLUMNS]
        writer.writerow([_as_text(experiment), kind, _as_text(method), *numbers])
    with atomically(path) as temporary:
        temporary.write_bytes(text.getvalue().encode())


def _csv_rows(results: Mapping[str, Result]) -> Iterator[tuple[str, str, str, Mapping[str, object]]]:
    classifiers, localizers = by_task(results)
    for experiment in results:
        if experiment in localizers:
            result = localizers[experiment]
            f1 = {f"f1@{tiou}": score for tiou, score in result.get("f1", {}).items()}
            yield experiment, "localiser", result["model"], {**result, **f1}
        else:
            for row in method_rows(classifiers[experiment]):
                yield experiment, row.kind, row.name, row.figures


def _as_text(name: str) -> str:
    """A spreadsheet would run a name that begins like a formula."""
    is_formula = name.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{name}" if is_formula else name
