"""From a first round's scores on a training video to the segments that the detector learns from.

Scores are (T, classes). Points and segments are (actions, 3): the class, and the start and end in rows.
"""

from itertools import pairwise

import numpy as np

from reelmill.train.localize.proposals import runs_above

# Of a class's highest score in the video.
LEVEL = 0.5
# A stretch with less than this share of the largest one's summed scores is a false alarm more often than an action.
MIN_MASS_SHARE = 0.25
TINY = 1e-4


def from_classes(scores: np.ndarray, classes: np.ndarray, rows_add_up: bool) -> np.ndarray:
    """Each of the video's `classes` gets at least one segment."""
    segments = [np.zeros((0, 3))]
    if rows_add_up:
        # The classes that the video lacks give up their shares.
        lacking = np.delete(scores, classes, axis=1).sum(axis=1, keepdims=True)
        scores = scores / (1 - lacking).clip(TINY)
    for label in classes:
        own = scores[:, label] + TINY
        runs = runs_above(own, np.array([LEVEL * own.max()]))
        masses = np.diff(np.append(0, own.cumsum())[runs])[:, 0]
        runs = runs[masses >= MIN_MASS_SHARE * masses.max()]
        segments.append(np.column_stack([np.full(len(runs), label), runs]))
    return np.concatenate(segments)


def from_points(scores: np.ndarray, points: np.ndarray, classes_compete: bool) -> np.ndarray:
    """One segment around each point. They are in the order of time."""
    if classes_compete:
        return _grown(scores, 1 - scores.sum(axis=1), points)
    segments = [np.zeros((0, 3))]
    for label in np.unique(points[:, 0]).astype(int):
        segments.append(_grown(scores, 1 - scores[:, label], points[points[:, 0] == label]))
    return np.concatenate(segments)


def _grown(scores: np.ndarray, background: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Between two points, the first action ends, the background follows, and the second begins: where likeliest."""
    if not len(points):
        return np.zeros((0, 3))
    odds = np.log(scores + TINY) - np.log(background.clip(0) + TINY)[:, None]
    labels = points[:, 0].astype(int)
    rows = points[:, 1].astype(int).clip(0, len(scores) - 1)
    segments = np.column_stack([labels, rows, rows + 1]).astype(float)
    segments[0, 1] -= _gains(odds[: rows[0], labels[0]][::-1]).argmax()
    segments[-1, 2] += _gains(odds[rows[-1] + 1 :, labels[-1]]).argmax()
    for first, second in pairwise(range(len(points))):
        between = odds[rows[first] + 1 : rows[second]]
        ending = _gains(between[:, labels[first]])
        starting = _gains(between[::-1, labels[second]])[::-1]
        totals = np.maximum.accumulate(ending) + starting
        # Within one class, every split of an unbroken stretch is as good. The middle is the safest.
        best = np.flatnonzero(totals >= totals.max() - TINY)
        start = best[len(best) // 2]
        segments[first, 2] += ending[: start + 1].argmax()
        segments[second, 1] -= len(between) - start
    return segments


def _gains(odds: np.ndarray) -> np.ndarray:
    """(rows + 1,): what an action gains by taking the first 0, 1, 2 and so on of these rows."""
    return np.append(0, odds.cumsum(dtype=float))
