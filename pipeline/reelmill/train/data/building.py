"""Making an experiment's dataset from its labels and its streams."""

from typing import NamedTuple

import numpy as np

from reelmill.config.schema import Classification, Experiment, Localization
from reelmill.errors import count, listing
from reelmill.labels import Labels
from reelmill.labels.entry import Entry
from reelmill.labels.groups import group_numbers
from reelmill.labels.spans import Span, labelled_parts, overrunning
from reelmill.train.data.balancing import sample_weights
from reelmill.train.data.checks import check_classes, check_dataset, check_joined, check_rates
from reelmill.train.data.dataset import Dataset
from reelmill.train.data.splits import LabelSource, labels_and_splits, without_copies_of_tests
from reelmill.utils.files import json_digest
from reelmill.utils.split_names import UNUSED
from reelmill.workspace.reader import Features, StageStreams


class SplitLabels(NamedTuple):
    train: list[Entry]
    test: list[Entry]


def build_dataset(
    features: Features, experiment: Experiment, streams: list[StageStreams]
) -> tuple[Dataset, SplitLabels]:
    """Also the labels as they were read. The dataset holds no segment's time, so training cannot see one by chance."""
    check_joined(streams)
    notes: list[str] = []
    sources = tuple(experiment.labels or features.config.labels)
    label_source = LabelSource(sources, experiment.train_split, experiment.test_split)
    labels, splits = labels_and_splits(features, streams, label_source, experiment.is_multi_label, notes)
    splits = without_copies_of_tests(labels.entries, splits, streams, notes)
    groups = group_numbers(labels.entries, [stream.samples for stream in streams])
    if isinstance(experiment, Localization) and (spare := sum(splits == "validation")):
        notes.append(f"Left out {count(spare, 'validation sample')}, since nothing in a localiser is chosen on them.")

    takes_part, missing = _participants(labels, splits, streams, notes)
    ids = [labels.entries[index].video for index in np.flatnonzero(takes_part)]
    classes, targets = _targets([labels.classes[sample_id] for sample_id in ids], experiment.is_multi_label)
    has = {}
    digests = {}
    for stream in streams:
        finished = set(stream)
        contents = [stream.samples[each].content if each in finished else None for each in ids]
        has[stream.name] = np.array([each in finished for each in ids])
        digests[stream.name] = _digest(stream, contents)
    members = set(ids)
    own_entries = [entry for entry in labels.everything if entry.video in members]
    if any(entry.segment for entry in own_entries):
        check_rates(features.config, streams)

    dataset = Dataset(
        ids=ids,
        classes=classes,
        targets=targets,
        groups=groups[takes_part],
        splits=splits[takes_part],
        has=has,
        streams=digests,
        missing=missing,
        notes=notes,
        label_notes=labels.notes,
        parts=_parts(experiment, own_entries, streams, notes),
        weights=_weights(experiment, targets, splits[takes_part], notes),
    )
    check_dataset(dataset, streams)
    if isinstance(experiment, Classification):
        check_classes(dataset)
    training_ids = {ids[index] for index in dataset.indices("train")}
    training_labels = [entry for entry in own_entries if entry.video in training_ids]
    return dataset, SplitLabels(training_labels, _test_labels(labels, splits))


def _participants(
    labels: Labels, splits: np.ndarray, streams: list[StageStreams], notes: list[str]
) -> tuple[np.ndarray, list[str]]:
    """(entries,): which have a split and any stream. Also the labelled samples that have no stream."""
    usable = set().union(*streams)
    takes_part = np.zeros(len(splits), bool)
    missing = []
    for index, entry in enumerate(labels.entries):
        if splits[index] and entry.video in usable:
            takes_part[index] = True
        elif splits[index]:
            missing.append(entry.video)
    missing += dict.fromkeys(entry.video for entry in labels.unmatched if entry.split != UNUSED)
    if missing:
        notes.append(f"Left out {count(len(missing), 'labelled sample')} without features: {listing(missing)}.")
    samples = set().union(*(stream.samples for stream in streams))
    if unlabelled := sorted(samples - labels.classes.keys()):
        notes.append(f"Left out {count(len(unlabelled), 'sample')} without a label: {listing(unlabelled)}.")
    return takes_part, missing


def _targets(by_sample: list[set[str]], is_multi_label: bool) -> tuple[list[str], np.ndarray]:
    classes = sorted(set().union(*by_sample))
    index_of = {name: index for index, name in enumerate(classes)}
    if not is_multi_label:
        return classes, np.array([index_of[min(names)] for names in by_sample])
    targets = np.zeros((len(by_sample), len(classes)), np.int8)
    for row, names in zip(targets, by_sample, strict=True):
        for name in names:
            row[index_of[name]] = 1
    return classes, targets


def _test_labels(labels: Labels, splits: np.ndarray) -> list[Entry]:
    """Also those of test samples that have no file."""
    named_splits = set()
    drawn_ids = set()
    for index in np.flatnonzero(splits == "test"):
        entry = labels.entries[index]
        if entry.split:
            named_splits.add(entry.split)
        else:
            drawn_ids.add(entry.video)
    return [entry for entry in labels.everything if entry.split in named_splits or entry.video in drawn_ids]


def _digest(stream: StageStreams, contents: list[str | None]) -> str:
    """A corrected stream has the key and the content of the one that it replaced, but a fit on that is outdated."""
    replaced = sorted(stream.replaced.intersection(contents))
    return json_digest([stream.key, contents, replaced] if replaced else [stream.key, contents])


def _parts(
    experiment: Experiment, entries: list[Entry], streams: list[StageStreams], notes: list[str]
) -> dict[str, Span]:
    """A classifier sees only what a sample's times cover. With several labels, it is asked which occur anywhere."""

    def duration_of(sample_id: str) -> float | None:
        return next(filter(None, (stream.duration_seconds(sample_id) for stream in streams)), None)

    if isinstance(experiment, Localization):
        late = overrunning(entries, duration_of)
        if late and experiment.supervision != "video":
            notes.append(f"Labels run past the end of {listing(late)}. Training leaves out what lies beyond it.")
        return {}
    timed = [entry for entry in entries if entry.segment]
    if timed and (experiment.is_multi_label or all(entry.is_point for entry in timed)):
        notes.append("The labels' times are not used: a classifier sees each whole sample. See `task: localize`.")
        return {}
    parts = labelled_parts(entries, duration_of)
    if parts:
        notes.append(f"In {count(len(parts), 'sample')}, only the labelled span is used, and not the whole video.")
    return parts


def _weights(experiment: Experiment, targets: np.ndarray, splits: np.ndarray, notes: list[str]) -> np.ndarray | None:
    if not isinstance(experiment, Classification) or not experiment.balance_classes or "train" not in splits:
        return None
    if sample_weights(targets[splits == "train"]) is None:
        return None
    notes.append("The classes differ in size, so training and validation weigh them equally (`balance_classes`).")
    weights = np.ones(len(targets))
    for split in ("train", "validation"):
        if split in splits and (own := sample_weights(targets[splits == split])) is not None:
            weights[splits == split] = own
    return weights
