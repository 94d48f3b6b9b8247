"""Holding samples out by group, with the classes in proportion."""

import warnings

import numpy as np

from reelmill.errors import UserError

# Indices to fit on, and indices to judge on.
Fold = tuple[np.ndarray, np.ndarray]


def grouped_folds(targets: np.ndarray, groups: np.ndarray, seed: int, most: int) -> list[Fold]:
    """Up to `most` folds. Every sample is held out once, together with the rest of its group."""
    from sklearn.model_selection import StratifiedGroupKFold

    folds = min(most, len(set(groups)), np.unique(targets, return_counts=True)[1].max())
    if folds < 2:
        raise UserError("Nothing can be held out: that takes two groups, and two samples of a class. Add samples.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A class may be rarer than the folds.
        splits = StratifiedGroupKFold(folds, shuffle=True, random_state=seed).split(targets, targets, groups)
        return [(fit, held) for fit, held in splits if len(fit) and len(held)]
