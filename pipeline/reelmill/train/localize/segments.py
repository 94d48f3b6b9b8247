"""Labelled spans of time, true or predicted, and ActivityNet's result files."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reelmill.errors import UserError
from reelmill.labels.activitynet import read_section
from reelmill.labels.csv_file import COLUMNS
from reelmill.labels.entry import read_segment
from reelmill.tables import read_table


class Segment(NamedTuple):
    video: str
    label: str
    start_seconds: float
    end_seconds: float
    score: float = 1.0


def temporal_iou(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N, 2), (M, 2) -> (N, M)."""
    shared = (np.minimum(spans[:, 1:], others[:, 1]) - np.maximum(spans[:, :1], others[:, 0])).clip(0)
    return shared / (np.diff(spans) + np.diff(others).T - shared).clip(1e-12)


def as_results(videos: list[str], segments: list[Segment]) -> dict[str, Any]:
    results: dict[str, list[dict[str, Any]]] = {video: [] for video in videos}
    for video, label, start, end, score in sorted(segments, key=lambda segment: -segment.score):
        results[video].append({"label": label, "score": score, "segment": [start, end]})
    return {"version": "reelmill", "results": results, "external_data": {}}


def read_predictions(path: Path) -> list[Segment]:
    """ActivityNet's result JSON, or a table with the columns video, label, start, end and score."""
    if path.suffix.lower() == ".json":
        rows = []
        for video, found in read_section(path, "results").items():
            try:
                rows += [
                    (f"{path}: {video}", video, each["label"], *each["segment"][:2], each["score"]) for each in found
                ]
            except (KeyError, TypeError):
                raise UserError(
                    f'{path}: {video}: expected a list, each with a "label", a "score" and a "segment".'
                ) from None
    else:
        names = ("video", "label", "start", "end", "score")
        table = read_table(path, COLUMNS | {"score": ("confidence",)}, required=names)
        rows = [(f"{path}:{line}", *(cells[name] for name in names)) for line, cells in table]
    segments = []
    for place, video, label, *times, score in rows:
        try:
            value = float(score.replace(",", ".") if isinstance(score, str) else score)
        except (TypeError, ValueError):
            value = math.nan
        if len(times) != 2 or not math.isfinite(value):
            raise UserError(f"{place}: expected a start, an end and a score, all numbers.")
        segments.append(Segment(video, str(label), *read_segment(times[0], times[1], place), value))
    return segments
