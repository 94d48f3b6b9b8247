"""Dealing groups out to folds, with the classes in proportion.

The folds are those of scikit-learn 1.9's `StratifiedGroupKFold` with `shuffle`, down to its rounding, so no drawn test
moves. That one needs a table of groups by classes, which is gigabytes for Kinetics, and ten times the time.
"""

import numpy as np
from scipy.sparse import csr_array

GROUPS_AT_ONCE = 1024


def deal_groups(targets: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """(samples,): each one's fold."""
    _, classes, class_sizes = np.unique(targets, return_inverse=True, return_counts=True)
    _, group_numbers = np.unique(groups, return_inverse=True)
    shuffled = np.argsort(np.random.RandomState(seed).permutation(group_numbers.max() + 1))[group_numbers]
    counts = csr_array((np.ones(len(classes)), (shuffled, classes)))
    starts = range(0, counts.shape[0], GROUPS_AT_ONCE)
    unevenness = np.concatenate([counts[start : start + GROUPS_AT_ONCE].toarray().std(axis=1) for start in starts])
    dealer = _Dealer(class_sizes, folds)
    fold_of_group = np.empty(len(unevenness), int)
    for group in np.argsort(-unevenness, kind="stable").tolist():
        own = slice(counts.indptr[group], counts.indptr[group + 1])
        fold_of_group[group] = dealer.place(counts.indices[own], counts.data[own])
    return fold_of_group[shuffled]


class _Dealer:
    def __init__(self, class_sizes: np.ndarray, folds: int) -> None:
        self._class_sizes = class_sizes
        self._counts = np.zeros((folds, len(class_sizes)))
        self._fold_sizes = [0.0] * folds
        # How unevenly each class lies over the folds.
        self._spreads = np.zeros(len(class_sizes))
        self._choices = np.eye(folds)[..., None]

    def place(self, classes: np.ndarray, counts: np.ndarray) -> int:
        """Put a group where it leaves the classes most even. Between folds that are about as good, the smaller wins."""
        # (folds, choices, the group's classes)
        shares = (self._counts[:, None, classes] + self._choices * counts) / self._class_sizes[classes]
        spreads = np.tile(self._spreads, (len(shares), 1))
        spreads[:, classes] = shares.std(axis=0)
        means = spreads.mean(axis=1).tolist()
        best = 0
        for fold, mean in enumerate(means):
            is_as_good = abs(mean - means[best]) <= 1e-8 + 1e-5 * means[best]
            if mean < means[best] or (is_as_good and self._fold_sizes[fold] < self._fold_sizes[best]):
                best = fold
        self._counts[best, classes] += counts
        self._fold_sizes[best] += counts.sum()
        self._spreads = spreads[best]
        return best
