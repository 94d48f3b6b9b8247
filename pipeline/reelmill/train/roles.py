"""Which labelled samples train, validate and test."""

from collections import Counter

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reelmill.errors import UserError, count, listing
from reelmill.labels.entry import Entry
from reelmill.split_names import split_name
from reelmill.train.splits import grouped_folds

# One in this many is held out as the test, where the labels name none.
TEST_FOLDS = 5


def groups_of(entries: list[Entry], contents: list[str]) -> np.ndarray:
    """A number for each sample. Samples share it if they share a named group, or are copies of one file."""
    firsts: dict[tuple[str, str], int] = {}
    links = [
        (index, firsts.setdefault(tie, index))
        for index, (entry, content) in enumerate(zip(entries, contents, strict=True))
        for tie in (("content", content), ("group", (entry.group or "").casefold()))
        if tie[1]
    ]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(len(entries), len(entries)))
    return connected_components(graph, directed=False)[1]


def roles_of(
    entries: list[Entry],
    groups: np.ndarray,
    notes: list[str],
    named_train: str | None = None,
    named_test: str | None = None,
) -> np.ndarray:
    """Decided on all labelled samples, so that a failed video moves no other one. "" is for no role."""
    if not any(entry.split for entry in entries):
        if named_train or named_test:
            raise UserError("The labels have no splits for `train_split` or `test_split` to name. Add a split column.")
        roles = np.full(len(entries), "train", "U10")
        roles[grouped_folds(np.array([entry.label for entry in entries]), groups, 0, TEST_FOLDS)[0][1]] = "test"
        held_out = count(sum(roles == "test"), "sample")
        notes.append(f'The labels have no "split", so the test is {held_out}, held out by group.')
        return roles
    splits = Counter(entry.split for entry in entries)
    train_split, test_split = split_name(named_train or "train"), split_name(named_test or "test")
    # As in THUMOS14, whose untrimmed training videos are called so.
    if not named_train and splits.keys() == {"validation", "test"} and test_split == "test":
        train_split = "validation"
    # As in Kinetics and ActivityNet, whose results are reported on it.
    if not named_test and "test" not in splits and "validation" in splits and train_split != "validation":
        test_split = "validation"
        notes.append('The labels have no split "test", so "validation" is the test, and nothing is chosen on it.')
    for setting, split in (("train_split", train_split), ("test_split", test_split)):
        if split not in splits:
            raise UserError(
                f'No labelled sample is in the split "{split}". Set `{setting}` to one of: {listing(splits)}.'
            )
    by_split = {"validation": "validation", train_split: "train", test_split: "test"}
    if unused := [f'{number} in "{split}"' for split, number in splits.items() if split not in by_split]:
        notes.append(f"Left out the samples of other splits: {listing(unused)}.")
    return np.array([by_split.get(entry.split or "", "") for entry in entries])
