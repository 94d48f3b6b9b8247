"""Making rare classes count. Otherwise a model does best by never naming them."""

import math

import numpy as np

# Classes whose sizes differ by no more than this are left as they are.
MAX_EVEN_RATIO = 2
# A class of one or two samples must not take over.
MAX_WEIGHT_RATIO = 100
# Held-out scores are repeated up to about this many rows.
ENOUGH_ROWS = 2000
# The share of a fold's test that would have to change its class to match all samples, on average.
MAX_SKEW = 0.15


def _class_sizes(targets: np.ndarray) -> np.ndarray:
    """(samples,). `targets` are classes, or (samples, classes) zeros and ones. Then a sample counts as its rarest."""
    if targets.ndim == 1:
        return np.bincount(targets)[targets]
    members = np.column_stack([targets, ~targets.any(axis=1)]) > 0
    return np.where(members, members.sum(axis=0), len(members)).min(axis=1)


def is_uneven(targets: np.ndarray) -> bool:
    sizes = _class_sizes(targets)
    return bool(len(sizes) and sizes.max() > MAX_EVEN_RATIO * sizes.min())


def are_skewed(strata: np.ndarray, tests: list[np.ndarray]) -> bool:
    """Whether the folds' tests differ much in their classes, as when each person is a patient or a control.

    Training then has least of the class that is tested, so the classes' sizes alone would give the answer away.
    """
    overall = np.bincount(strata) / len(strata)
    shares = [np.bincount(strata[test], minlength=len(overall)) / len(test) for test in tests]
    return bool(np.abs(shares - overall).sum(axis=1).mean() / 2 > MAX_SKEW)


def sample_weights(targets: np.ndarray) -> np.ndarray:
    """(samples,) with a mean of 1, such that each class weighs the same."""
    sizes = _class_sizes(targets)
    weights = np.minimum(sizes.max() / sizes, MAX_WEIGHT_RATIO)
    return weights / weights.mean()


def as_repeats(weights: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """(samples,) whole numbers in proportion to the weights, for methods that take no weights."""
    total = min(weights.sum() / weights.min(), max(len(weights), ENOUGH_ROWS))
    # Class by class, and to a multiple of their number, so that rounding favours none.
    classes = len(set(strata))
    total = classes * math.ceil(round(total / classes, 6))
    order = np.argsort(strata, kind="stable")
    edges = (weights[order].cumsum() * total / weights.sum()).round().astype(int)
    return np.diff(edges, prepend=0)[order.argsort()]


def drawn(samples: np.ndarray, weights: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    """One epoch's samples, in random order. `weights` are of all samples."""
    if weights is None:
        return random.permutation(samples)
    return random.choice(samples, len(samples), p=weights[samples] / weights[samples].sum())
