"""What training and predicting return. These are plain dictionaries, the same as `--json` prints."""

from typing import NamedTuple, NotRequired

import numpy as np
from pydantic import JsonValue

# Before Python 3.12, pydantic cannot read the standard library's.
from typing_extensions import TypedDict

from reelmill.evaluation.frames import FrameScores
from reelmill.evaluation.segments import ResultFile
from reelmill.labels.spans import Span


class Figures(TypedDict):
    """One method's scores, as percentages and as means over the seeds. A model of reelmill 0.1 has few of them."""

    accuracy: float
    # The standard deviation over the seeds.
    accuracy_spread: float
    # [low, high], at 95%.
    accuracy_interval: NotRequired[list[float]]
    accuracy_by_fold: NotRequired[dict[str, float]]
    mean_class_accuracy: float
    balanced_accuracy: NotRequired[float]
    macro_f1: NotRequired[float]
    auc: NotRequired[float]
    mean_average_precision: NotRequired[float]
    # A fusion's points of accuracy over the best single stream, and the paired test of that.
    gain: NotRequired[float]
    p_value: NotRequired[float]
    validation: NotRequired[float]
    validation_loss: NotRequired[float]
    conflict: NotRequired[float]
    uncertainty: NotRequired[float]
    # The baseline costs nothing.
    seconds: NotRequired[float]
    parameters: NotRequired[int]


class Trial(TypedDict):
    # "" for the saved model's search.
    fold: str
    method: str
    settings: dict[str, JsonValue]
    validation: float
    validation_loss: float
    chosen: bool


class Coverage(TypedDict):
    verdict: NotRequired[str]
    # How it was tested, in words.
    testing: NotRequired[str]
    # By split.
    samples: dict[str, int]
    # Labelled samples that could not take part.
    missing: list[str]
    notes: list[str]
    # These are not saved, because a folder can move.
    folder: NotRequired[str]
    report: NotRequired[str | None]


class ClassificationResult(Figures, Coverage):
    """Its own figures are those of `method`, which it predicts with, or of `auto`'s choices in each fold."""

    method: str
    method_by_fold: NotRequired[dict[str, str]]
    # The accuracy of always naming the commonest training class.
    baseline: NotRequired[float]
    baseline_figures: NotRequired[Figures]
    best_stream: NotRequired[str]
    trials: NotRequired[list[Trial]]
    streams: dict[str, Figures]
    fusions: dict[str, Figures]


class LocalizationFigures(FrameScores):
    """Percentages, as means over the seeds."""

    # By tIoU. It is empty if the test videos have no segments.
    map: dict[str, float]
    map_average: float | None
    map_spread: NotRequired[float]
    map_interval: NotRequired[list[float]]
    map_by_fold: NotRequired[dict[str, float]]
    frame_auc_spread: NotRequired[float]
    frame_auc_interval: NotRequired[list[float]]
    ap_by_class: NotRequired[dict[str, float]]
    protocol: NotRequired[str]


class LocalizationResult(LocalizationFigures, Coverage):
    model: str
    seconds: float
    parameters: int
    # Of an answer that is the same at all times.
    baseline_figures: NotRequired[LocalizationFigures]
    supervision: NotRequired[str]


Result = ClassificationResult | LocalizationResult


class Excerpt(NamedTuple):
    video: str
    # None is all of it.
    span: Span | None


class Wanted(NamedTuple):
    """What `predict` is asked for."""

    # A classifier's, in place of the one that it predicts with.
    method: str | None = None
    # A localiser's.
    all_segments: bool = False
    rows: bool = False
    # A classifier's sliding window, and how far it moves at a time.
    window_seconds: float | None = None
    stride_seconds: float | None = None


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


class Window(Prediction):
    start_seconds: float
    end_seconds: float


class PredictedWindows(TypedDict):
    # By sample, in the order of time. Windows in which the streams show nothing are left out.
    windows: dict[str, list[Window]]
    failed: dict[str, str]


class PredictedSegments(ResultFile):
    failed: dict[str, str]
    # Segments that score less are left out, unless all were asked for. A model of reelmill 0.1 has none.
    threshold: float | None
    # If asked for: the classes, and for each sample (T, classes + 1) scores as in `rows-SEED.npz`.
    classes: NotRequired[list[str]]
    rows: NotRequired[dict[str, np.ndarray]]


Predictions = PredictedClasses | PredictedWindows | PredictedSegments
