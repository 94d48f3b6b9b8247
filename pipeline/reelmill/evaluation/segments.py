"""Labelled spans of time, true or predicted, and ActivityNet's result files."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from reelmill.errors import UserError
from reelmill.labels.activitynet import read_section
from reelmill.labels.columns import read_columns
from reelmill.labels.csv_file import SegmentReader
from reelmill.labels.reading import Reading
from reelmill.labels.times import read_segment

PREDICTION_ROLES = ("video", "label", "start", "score")


class Segment(NamedTuple):
    video: str
    label: str
    start_seconds: float
    end_seconds: float
    score: float = 1.0


class Detection(TypedDict):
    label: str
    score: float
    # The start and the end, in seconds.
    segment: list[float]


class ResultFile(TypedDict):
    """ActivityNet's layout."""

    version: str
    results: dict[str, list[Detection]]
    external_data: dict[str, object]


def temporal_iou(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N, 2), (M, 2) -> (N, M)."""
    shared = (np.minimum(spans[:, 1:], others[:, 1]) - np.maximum(spans[:, :1], others[:, 0])).clip(0)
    return shared / (np.diff(spans) + np.diff(others).T - shared).clip(1e-12)


def as_results(videos: list[str], segments: list[Segment]) -> ResultFile:
    results: dict[str, list[Detection]] = {video: [] for video in videos}
    for video, label, start, end, score in sorted(segments, key=lambda segment: -segment.score):
        results[video].append({"label": label, "score": score, "segment": [start, end]})
    return {"version": "reelmill", "results": results, "external_data": {}}


def read_predictions(path: Path, reading: Reading) -> list[Segment]:
    """ActivityNet's result JSON, or a table with the columns video, label, start, end and score."""
    return list(_from_json(path) if path.suffix.lower() == ".json" else _from_table(path, reading))


def _from_json(path: Path) -> Iterator[Segment]:
    for video, found in read_section(path, "results").items():
        place = f"{path}: {video}"
        try:
            rows = [(each["label"], *each["segment"][:2], each["score"]) for each in found]
            for label, start, end, score in rows:
                yield Segment(video, str(label), *read_segment(start, end, place), _score(score, place))
        except (KeyError, TypeError, ValueError):
            raise UserError(f'{place}: expected a list, each with a "label", a "score" and a "segment".') from None


def _from_table(path: Path, reading: Reading) -> Iterator[Segment]:
    # The titles that the user has mapped are those of the labels.
    columns = read_columns(path, Reading(), PREDICTION_ROLES)
    if columns is None:
        raise UserError(f"{path} has no header row with the columns video, label, start, end and score. Add one.")
    segments = SegmentReader(columns, reading)
    for place, cells in columns.table.picked(columns.roles):
        segment = segments.read(cells, place)
        if segment is None:
            raise UserError(f"{place}: expected a start, an end and a score, all numbers.")
        yield Segment(cells["video"], cells["label"], *segment, _score(cells["score"], place))


def _score(value: object, place: str) -> float:
    with suppress(ValueError):
        if math.isfinite(score := float(str(value).replace(",", "."))):
            return score
    raise UserError(f"{place}: expected a start, an end and a score, all numbers.")
