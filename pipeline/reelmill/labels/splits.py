"""Checking the labels' splits, so that a slip of the pen drops no sample."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches

from reelmill.errors import UserError
from reelmill.labels.entry import Entry
from reelmill.utils.split_names import SPLITS, UNUSED

# A split that resembles another and is this many times smaller is a typo.
TYPO_RARITY = 4


def check_splits(entries: list[Entry], named: Collection[str]) -> None:
    """Splits of other names are for users who choose splits by name: those that are `named`."""
    sizes = Counter(entry.split for entry in entries)
    known = [*SPLITS, UNUSED, *named]
    for split, entry in {entry.split: entry for entry in reversed(entries)}.items():
        if split is None and len(sizes) > 1:
            raise UserError(
                f"{entry.place}: this has no split, and other labels do. Add a split column, or call the file "
                "after its split, such as test.csv."
            )
        if split is None or split in known:
            continue
        near = get_close_matches(split, known, n=1)
        is_typo = near and (re.sub(r"\W", "", split) == near[0] or TYPO_RARITY * sizes[split] <= sizes[near[0]])
        if is_typo or not named:
            guess = f' Did you mean "{near[0]}"?' if near else ""
            raise UserError(
                f'{entry.place}: the split "{split}" is not train, validation or test.{guess} Correct it, write '
                f'"{UNUSED}" to leave the sample out, or name it in `train_split` or `test_split` '
                "(for `evaluate`, --split)."
            )
