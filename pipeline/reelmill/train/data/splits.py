"""Which labelled samples train, validate and test."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np

from reelmill.errors import UserError, count, listing
from reelmill.labels import Labels, load_labels
from reelmill.labels.entry import Entry
from reelmill.labels.groups import group_numbers, shared_files
from reelmill.labels.reading import Reading
from reelmill.train.data.folds import grouped_folds
from reelmill.utils.split_names import UNUSED, split_name
from reelmill.workspace.reader import Features, StageStreams

# One in this many is held out as the test, where the labels name none.
TEST_FOLDS = 5


class LabelSource(NamedTuple):
    """As a config gives it. Without `sources`, folder names are the classes."""

    sources: tuple[str, ...]
    train_split: str | None = None
    test_split: str | None = None
    by_segment: bool = False


def labels_of(features: Features, streams: list[StageStreams], label_source: LabelSource, multi_label: bool) -> Labels:
    # Only the first stream's folders are classes.
    names = {}
    for stream in reversed(streams if label_source.sources else streams[:1]):
        for key, item in stream.samples.items():
            names[key] = item.name
    reading = Reading.of(features.config)
    return load_labels(
        label_source.sources, features.config.folder, names, multi_label, reading, label_source.by_segment
    )


def labels_and_splits(
    features: Features, streams: list[StageStreams], label_source: LabelSource, multi_label: bool, notes: list[str]
) -> tuple[Labels, np.ndarray]:
    """The labels of these streams' samples, and each entry's split: "train", "validation", "test", or "" for none."""
    labels = labels_of(features, streams, label_source, multi_label)
    if any(entry.split for entry in labels.entries):
        return labels, _given_splits(labels.entries, notes, label_source.train_split, label_source.test_split)
    if label_source.train_split or label_source.test_split:
        raise UserError("The labels have no splits for `train_split` or `test_split` to name. Add a split column.")
    test = _drawn_test(features, label_source.sources)
    splits = np.array(["test" if entry.video in test else "train" for entry in labels.entries])
    notes.append(
        f'The labels have no "split", so the test is {count(sum(splits == "test"), "sample")}, held out by group.'
    )
    return labels, splits


def _drawn_test(features: Features, sources: Sequence[str]) -> set[str]:
    """Drawn from all the labels and all the config's files, so that no stream and no missing file moves a sample."""
    names = {key: item.name for source in features.sources for key, item in source.items() if sources or "/" in key}
    labels = load_labels(sources, features.config.folder, names, True, Reading.of(features.config))
    entries = [replace(entry, label=min(labels.classes[entry.video], default="")) for entry in labels.entries]
    entries += {entry.video: entry for entry in sorted(labels.unmatched, key=lambda e: e.label, reverse=True)}.values()
    # The labels may name a sample with other folders and another extension than its id has.
    entries.sort(key=lambda entry: (PureWindowsPath(entry.video).name.partition(".")[0], entry.video))
    strata = np.array([entry.label for entry in entries])
    groups = group_numbers(entries, features.sources)
    return {entries[index].video for index in grouped_folds(strata, groups, 0, TEST_FOLDS)[0][1]}


def _given_splits(
    entries: list[Entry], notes: list[str], named_train: str | None, named_test: str | None
) -> np.ndarray:
    splits = Counter(entry.split for entry in entries)
    train_split = split_name(named_train or "train")
    test_split = split_name(named_test or "test")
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


def cross_validated_entries(entries: list[Entry], train_split: str | None, notes: list[str]) -> np.ndarray:
    """(entries,) bool: those of `train_split`, or else all."""
    splits = [entry.split or "" for entry in entries]
    if train_split and split_name(train_split) not in splits:
        raise UserError(f'No labelled sample is in the split "{train_split}". Correct `train_split`, or remove it.')
    if train_split:
        return np.array(splits) == split_name(train_split)
    if len(set(splits) - {UNUSED}) > 1:
        notes.append("The folds hold the samples of all splits. To keep the test split out, set `train_split: train`.")
    return np.array(splits) != UNUSED


def without_copies_of_tests(
    entries: list[Entry], splits: np.ndarray, streams: list[StageStreams], notes: list[str]
) -> np.ndarray:
    """The splits, less those of samples that would show the model a test sample's very file."""
    shared = shared_files(entries, [stream.samples for stream in streams])
    tested = {file for index, file in shared if splits[index] == "test"}
    copies = sorted({index for index, file in shared if file in tested and splits[index] in ("train", "validation")})
    if copies:
        names = listing(entries[index].sample_id for index in copies)
        notes.append(f"Left out {count(len(copies), 'sample')} with the same file as a test sample: {names}.")
    kept = splits.copy()
    kept[copies] = ""
    return kept
