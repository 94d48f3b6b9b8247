"""The spans that a detector considers for one class of one video, and what there is to know about each."""

import numpy as np

from reelmill.train.localize.proposals import UPSAMPLING, threshold_spans

# A row proposes the span that it measures only if its score is this share of the video's highest.
MIN_SCORE_SHARE = 0.05
# Means are taken between these places, where 0 is the span's start and 1 its end.
PLACES = np.array([-0.5, -0.25, -0.1, 0, 0.1, 0.3, 0.5, 0.7, 0.9, 1, 1.1, 1.25, 1.5])
# The means, and those that `describe` adds.
TRAITS = len(PLACES) - 1 + 10
TINY = 1e-6


def candidate_spans(scores: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """(T,) and (T, 2) -> (candidates, 2), in rows.

    They are the stretches above many thresholds, and the spans that are measured from the middles of actions.
    Only the latter can part two actions with no gap between them.
    """
    centred = scores * np.sqrt(distances.min(axis=1) / distances.max(axis=1).clip(TINY))
    around = np.pad(centred, 1)
    is_peak = (centred >= around[:-2]) & (centred > around[2:]) & (scores > MIN_SCORE_SHARE * scores.max())
    spans = np.concatenate([threshold_spans(scores), _measured(distances)[is_peak].clip(0, len(scores))])
    return spans[spans[:, 1] - spans[:, 0] >= 1 / UPSAMPLING]


def describe(spans: np.ndarray, scores: np.ndarray, distances: np.ndarray, video_score: float) -> np.ndarray:
    """(candidates, TRAITS). The first is the log of the length."""
    lengths = np.diff(spans)
    places = spans[:, :1] + PLACES * lengths
    means = np.diff(_integral(scores, places)) / np.diff(places)
    mass = np.diff(_integral(scores, spans)) + TINY
    spread = np.sqrt((np.diff(_integral(scores**2, spans)) / lengths - (mass / lengths) ** 2).clip(0))
    # Where the rows inside think that the ends are, and how much they differ in that.
    ends = []
    for side, measured in enumerate(_measured(distances).T):
        mean = np.diff(_integral(scores * measured, spans)) / mass
        variance = np.diff(_integral(scores * measured**2, spans)) / mass - mean**2
        ends.append(np.tanh(np.abs(mean - spans[:, side, None]) / lengths))
        ends.append(np.tanh(np.sqrt(variance.clip(0)) / lengths))
    of_video = np.broadcast_to([video_score, scores.max()], (len(spans), 2))
    is_cut_off = (spans[:, :1] < 1) | (spans[:, 1:] > len(scores) - 1)
    traits = [np.log(lengths), means, mass / lengths, spread, *ends, of_video, is_cut_off]
    return np.hstack(traits).astype(np.float32)


def _measured(distances: np.ndarray) -> np.ndarray:
    """(T, 2): the start and the end that each row gives its action."""
    return (np.arange(len(distances))[:, None] + 0.5 + distances * [-1, 1]).clip(0, len(distances))


def _integral(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The sum of the (T,) values up to each place, which may lie between rows or outside of them."""
    return np.interp(places, np.arange(len(values) + 1), np.append(0, values.cumsum(dtype=float)))
