"""What all backends share: the shape of the job, and which pairs need no solving."""

from collections.abc import Callable

import numpy as np

from reelmill.streams import Array

# (N, H, W) uint8 frames, and (pairs, 2) indices of a frame and the next or itself -> (pairs, H, W, 2) float32 pixels.
Estimator = Callable[[np.ndarray, np.ndarray], Array]


def consecutive_pairs(grey: np.ndarray) -> np.ndarray:
    return np.arange(len(grey) - 1)[:, None] + np.arange(2)


def moving_pairs(grey: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Their numbers. Between a frame and its repeat the flow is exactly zero."""
    return np.flatnonzero([not np.array_equal(grey[first], grey[second]) for first, second in pairs])
