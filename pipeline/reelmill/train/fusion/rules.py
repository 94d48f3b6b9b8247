"""Fusion rules with nothing to learn."""

import numpy as np


def mean(probabilities: np.ndarray) -> np.ndarray:
    """(streams, samples, classes) -> (samples, classes)."""
    return probabilities.mean(axis=0)


def concat(features: list[np.ndarray]) -> np.ndarray:
    """Each (samples, width) -> (samples, the widths' sum)."""
    return np.concatenate(features, axis=1)
