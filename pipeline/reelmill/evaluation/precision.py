"""Average precision of one class's segments, by ActivityNet's rules or by the THUMOS14 toolkit's."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reelmill.evaluation.segments import Segment, temporal_iou

# (predictions by falling score, truths) overlaps and (thresholds,) -> (thresholds, predictions) hits.
Match = Callable[[np.ndarray, np.ndarray], np.ndarray]


def match_by_score(overlaps: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """ActivityNet: each prediction in turn takes the free truth that it overlaps most, by the threshold or more."""
    hits = np.zeros((len(thresholds), len(overlaps)), bool)
    rows = np.arange(len(thresholds))
    is_free = np.ones((len(thresholds), overlaps.shape[1]), bool)
    for prediction in np.flatnonzero(overlaps.max(axis=1) >= thresholds.min()):
        offers = overlaps[prediction] * is_free
        best = offers.argmax(axis=1)
        hits[:, prediction] = offers[rows, best] >= thresholds
        is_free[rows, best] &= ~hits[:, prediction]
    return hits


def match_by_truth(overlaps: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """THUMOS14: each truth in turn takes the free prediction that overlaps it most, by more than the threshold."""
    hits = np.zeros((len(thresholds), len(overlaps)), bool)
    rows = np.arange(len(thresholds))
    for column in overlaps.T:
        offers = column * ~hits
        best = offers.argmax(axis=1)
        hits[rows, best] |= offers[rows, best] > thresholds
    return hits


MATCHES: dict[str, Match] = {"activitynet": match_by_score, "thumos14": match_by_truth}


def spans_by_video(segments: list[Segment]) -> dict[str, tuple[list[int], np.ndarray]]:
    """Each video's rows of `segments`, and their (N, 2) times."""
    rows = defaultdict(list)
    for row, segment in enumerate(segments):
        rows[segment.video].append(row)
    return {video: (own, np.array([segments[row][2:4] for row in own])) for video, own in rows.items()}


class Ranking(NamedTuple):
    """One class's predictions, by falling score."""

    # (thresholds, predictions) bool.
    hits: np.ndarray
    counted: np.ndarray
    # Each prediction's, and each true segment's.
    videos: list[str]
    true_videos: list[str]
    protocol: str

    def average_precision(self, weights: np.ndarray, true_weight: float) -> np.ndarray:
        """(thresholds,) in [0, 1]. Each prediction counts as often as its weight says."""
        precisions = []
        for hits, counted in zip(self.hits, self.counted, strict=True):
            found = weights[hits]
            precision = found.cumsum() / (weights * counted).cumsum()[hits].clip(1)
            if self.protocol == "activitynet":
                precision = np.maximum.accumulate(precision[::-1])[::-1]
            precisions.append(precision @ found / true_weight)
        return np.array(precisions)


def rank(
    predictions: list[Segment], truths: list[Segment], thresholds: np.ndarray, protocol: str, excused: set[Segment]
) -> Ranking:
    """An `excused` prediction that hits nothing is not counted."""
    # Of equal scores, the later video and time comes first, whatever the file's order.
    predictions = sorted(predictions, key=lambda each: (each.score, each.video, *each[2:4]), reverse=True)
    hits = np.zeros((len(thresholds), len(predictions)), bool)
    true_spans = spans_by_video(truths)
    for video, (rows, spans) in spans_by_video(predictions).items():
        if video in true_spans:
            hits[:, rows] = MATCHES[protocol](temporal_iou(spans, true_spans[video][1]), thresholds)
    counted = hits | np.array([each not in excused for each in predictions], bool)
    return Ranking(hits, counted, [each.video for each in predictions], [each.video for each in truths], protocol)
