"""From one class's activation over time to scored segments."""

import numpy as np

from reelmill.train.localize.segments import temporal_iou

# Between the activation's lowest and highest values in this video.
LEVELS = np.linspace(0.05, 0.9, 18)
# Boundaries fall between rows, where the activation crosses a level.
UPSAMPLING = 4
FLANK_SHARE = 0.25
NMS_SPREAD = 0.3
MAX_PROPOSALS = 200
VIDEO_SCORE_WEIGHT = 0.2


def runs_above(signal: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(runs, 2): the first index and the one past the last, of every distinct run above any level."""
    edges = np.diff((signal > levels[:, None]).astype(np.int8), prepend=0, append=0)
    return np.unique(np.stack([np.nonzero(edges == sign)[1] for sign in (1, -1)], axis=1), axis=0)


def outer_inner(signal: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Each run's mean, less the mean of its two flanks."""
    sums = np.concatenate([[0], signal.cumsum()])
    flanks = np.maximum(1, (FLANK_SHARE * np.diff(runs)).round().astype(int))
    outer = (runs + flanks * [-1, 1]).clip(0, len(signal))
    inside, around = np.diff(sums[runs]), np.diff(sums[outer])
    return (inside / np.diff(runs) - (around - inside) / np.maximum(np.diff(outer) - np.diff(runs), 1))[:, 0]


def soft_nms(spans: np.ndarray, scores: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The best rows in order, and their scores after each has damped those that overlap it."""
    left, kept, final = scores.astype(float), [], []
    for _ in range(min(len(spans), MAX_PROPOSALS)):
        kept.append(best := int(np.nanargmax(left)))
        final.append(left[best])
        left *= np.exp(-(temporal_iou(spans[best : best + 1], spans)[0] ** 2) / NMS_SPREAD)
        left[best] = np.nan
    return kept, np.array(final)


def propose(activation: np.ndarray, video_score: float) -> np.ndarray:
    """(T,) in [0, 1] -> (proposals, 3): start and end in rows, and a score."""
    signal = np.interp(
        (np.arange(UPSAMPLING * len(activation)) + 0.5) / UPSAMPLING - 0.5, np.arange(len(activation)), activation
    )
    # The last level makes one proposal of an action that fills the video.
    runs = runs_above(signal, np.append(signal.min() + LEVELS * np.ptp(signal), signal.max() / 2))
    if not len(runs):
        return np.zeros((0, 3))
    scores = outer_inner(signal, runs).clip(0) + VIDEO_SCORE_WEIGHT * video_score
    kept, scores = soft_nms(runs, scores)
    return np.column_stack([runs[kept] / UPSAMPLING, scores])
