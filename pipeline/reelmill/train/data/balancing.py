"""Making rare classes count. Otherwise a model does best by never naming them."""

import numpy as np

# Classes whose sizes differ by no more than this are left as they are.
MAX_EVEN_RATIO = 2
# A class of one or two samples must not take over.
MAX_WEIGHT_RATIO = 100
# Held-out scores are repeated up to about this many rows.
ENOUGH_ROWS = 2000


def sample_weights(targets: np.ndarray) -> np.ndarray | None:
    """(samples,) with a mean of 1, such that each class weighs the same. None if the classes are about even.

    `targets` are (samples,) classes, or (samples, classes) zeros and ones. Then a sample counts as its rarest class.
    """
    if targets.ndim == 1:
        sizes = np.bincount(targets)[targets]
    else:
        members = np.column_stack([targets, ~targets.any(axis=1)]) > 0
        sizes = np.where(members, members.sum(axis=0), len(members)).min(axis=1)
    if not len(sizes) or sizes.max() <= MAX_EVEN_RATIO * sizes.min():
        return None
    weights = np.minimum(sizes.max() / sizes, MAX_WEIGHT_RATIO)
    return weights / weights.mean()


def as_repeats(weights: np.ndarray) -> np.ndarray:
    """(samples,) whole numbers in proportion to the weights, for methods that take no weights."""
    total = min(weights.sum() / weights.min(), max(len(weights), ENOUGH_ROWS))
    edges = (weights.cumsum() * total / weights.sum()).round().astype(int)
    return np.diff(edges, prepend=0)


def drawn(samples: np.ndarray, weights: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    """One epoch's samples, in random order. `weights` are of all samples."""
    if weights is None:
        return random.permutation(samples)
    return random.choice(samples, len(samples), p=weights[samples] / weights[samples].sum())
