"""Holding samples out by group, with the classes in proportion."""

import numpy as np

from reelmill.config.schema import MAX_FOLDS
from reelmill.errors import UserError, count
from reelmill.train.data.dealing import deal_groups

# Indices to fit on, and indices to judge on.
Fold = tuple[np.ndarray, np.ndarray]


def grouped_folds(targets: np.ndarray, groups: np.ndarray, seed: int, most: int) -> list[Fold]:
    """Up to `most` folds. Every sample is held out once, together with the rest of its group."""
    folds = min(most, len(set(groups)), np.unique(targets, return_counts=True)[1].max())
    if folds < 2:
        raise UserError("Nothing can be held out: that takes two groups, and two samples of a class. Add samples.")
    dealt = deal_groups(targets, groups, int(folds), seed)
    splits = ((np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)) for fold in range(folds))
    return [(fit, held) for fit, held in splits if len(fit) and len(held)]


def tested_folds(strata: np.ndarray, groups: np.ndarray, names: list[str], folds: int | str) -> dict[str, np.ndarray]:
    """Each fold's name -> the samples that it tests on. `names` are the groups', and `folds` is the setting."""
    numbers = np.unique(groups)
    if isinstance(folds, int):
        found = grouped_folds(strata, groups, 0, folds)
        if len(found) < folds:
            raise UserError(
                f"{count(len(groups), 'sample')} in {count(len(numbers), 'group')} are too few for {folds} folds. "
                f"Set `folds: {len(found)}`."
            )
        return {f"fold {number}": held for number, (_, held) in enumerate(found, 1)}
    if not all(names[number] for number in numbers):
        raise UserError(
            "`folds: groups` needs every sample's group. Add a group column to the labels, or set `folds: 5`. "
            "`reelmill plan` says how the columns were read."
        )
    if not 2 <= len(numbers) <= MAX_FOLDS:
        raise UserError(
            f"`folds: groups` needs 2 to {MAX_FOLDS} groups, and the labels have {len(numbers):,}. Samples that "
            "share a video or a file's content count as one group. Correct the groups, or set `folds: 5`."
        )
    in_order = sorted(numbers, key=lambda number: (len(names[number]), names[number]))
    return {names[number]: np.flatnonzero(groups == number) for number in in_order}
