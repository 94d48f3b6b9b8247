"""Choosing the score above which `predict` shows a segment."""

import numpy as np

from reelmill.train.localize.proposals import overlaps_between

# For showing the segments of a saved model that has no threshold of its own.
USUAL_THRESHOLD = 0.25
MIN_OVERLAP = 0.5
THRESHOLDS = np.linspace(0.01, 0.99, 99)
# Many thresholds are about as good on the training videos. Scores are lower on new ones, so a low one is taken.
F1_TOLERANCE = 0.03
QUANTILE = 0.2


def best_threshold(proposals: list[np.ndarray], segments: list[np.ndarray]) -> float:
    """One with nearly the best F1. Each video has (proposals, 4) and its true (segments, 3)."""
    scores = np.concatenate([own[:, 3] for own in proposals])
    hit_scores = np.concatenate(list(map(_hit_scores, proposals, segments)))
    shown = len(scores) - np.searchsorted(np.sort(scores), THRESHOLDS)
    hits = len(hit_scores) - np.searchsorted(np.sort(hit_scores), THRESHOLDS)
    f1 = 2 * hits / np.maximum(shown + len(hit_scores), 1)
    return round(float(np.quantile(THRESHOLDS[f1 >= f1.max() - F1_TOLERANCE], QUANTILE)), 2)


def _hit_scores(proposals: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """(segments,): the score of the best proposal that finds each, or 0."""
    scores = np.zeros(len(segments))
    for label in np.unique(segments[:, 0]):
        true = np.flatnonzero(segments[:, 0] == label)
        own = proposals[proposals[:, 0] == label]
        found, finders, overlaps = overlaps_between(segments[true, 1:], own[:, 1:3])
        np.maximum.at(scores, true[found], own[finders, 3] * (overlaps >= MIN_OVERLAP))
    return scores
