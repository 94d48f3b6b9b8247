"""What all backends share: the shape of the job, and which pairs need no solving."""

from collections.abc import Callable

import numpy as np

from reelmill.streams import Array

# (N, H, W) uint8 frames -> (N - 1, H, W, 2) float32 pixels.
Estimator = Callable[[np.ndarray], Array]


def moving_pairs(grey: np.ndarray) -> np.ndarray:
    """Between a frame and its repeat the flow is exactly zero."""
    return np.flatnonzero([not np.array_equal(grey[pair], grey[pair + 1]) for pair in range(len(grey) - 1)])
