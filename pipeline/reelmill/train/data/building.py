"""Making an experiment's datasets from its labels and its streams."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reelmill.config.schema import Classification, Experiment
from reelmill.errors import UserError, count, listing
from reelmill.labels import Labels
from reelmill.labels.entry import Entry
from reelmill.labels.groups import group_names, group_numbers
from reelmill.train.data.balancing import are_skewed, is_uneven
from reelmill.train.data.checks import check_classes, check_dataset, check_joined, check_rates, note_lacking
from reelmill.train.data.dataset import Dataset, Study
from reelmill.train.data.folds import tested_folds
from reelmill.train.data.parts import Durations, has_rows, parts_of, within_videos
from reelmill.train.data.protocols import labels_and_protocol
from reelmill.utils.files import json_digest
from reelmill.utils.split_names import UNUSED
from reelmill.workspace.reader import Features, StageStreams


class StudyLabels(NamedTuple):
    """As they were read. A dataset holds no action's time, so training cannot see one by chance."""

    # Of the samples that take part.
    own: list[Entry]
    # Also of the test split's samples that have no file.
    test: list[Entry]


def build_study(features: Features, experiment: Experiment, streams: list[StageStreams]) -> tuple[Study, StudyLabels]:
    check_joined(streams)
    notes: list[str] = []
    labels, splits_by_name = labels_and_protocol(features, experiment, streams, notes)
    has_split = (np.stack(list(splits_by_name.values())) != "").any(axis=0)
    takes_part, missing = _participants(labels, has_split, streams, notes)
    durations = Durations(streams)
    videos = {labels.entries[index].video for index in np.flatnonzero(takes_part)}
    own_entries = [entry for entry in labels.everything if entry.video in videos]
    if any(entry.segment for entry in own_entries):
        check_rates(features.config, streams)
    takes_part[takes_part] = within_videos(
        [labels.entries[index] for index in np.flatnonzero(takes_part)], durations, notes
    )
    whole = _whole_dataset(experiment, labels, takes_part, durations, notes)

    if experiment.folds:
        tested = _folds(whole, experiment.folds)
        test_entries = own_entries
    else:
        tested = [replace(whole, name=name, splits=splits[takes_part]) for name, splits in splits_by_name.items()]
        test_entries = _test_labels(labels, next(iter(splits_by_name.values())))
    if isinstance(experiment, Classification) and experiment.balance_classes:
        whole, *tested = _balanced(whole, tested, bool(experiment.folds))
    final = whole if len(tested) > 1 else tested[0]
    study = Study(tested, final, bool(experiment.folds), missing, notes, labels.notes)
    _check_study(study, experiment, streams)
    return study, StudyLabels(own_entries, test_entries)


def _whole_dataset(
    experiment: Experiment, labels: Labels, takes_part: np.ndarray, durations: Durations, notes: list[str]
) -> Dataset:
    """With every sample for training."""
    streams = durations.streams
    entries = [labels.entries[index] for index in np.flatnonzero(takes_part)]
    ids = [entry.sample_id for entry in entries]
    videos = [entry.video for entry in entries]
    classes, targets = _targets([labels.classes[sample_id] for sample_id in ids], experiment.is_multi_label)
    groups = group_numbers(labels.entries, [stream.samples for stream in streams])
    parts = parts_of(experiment, entries, labels, durations, notes)
    has = {}
    digests = {}
    for stream in streams:
        finished = set(stream)
        contents = [stream.samples[each].content if each in finished else None for each in videos]
        has[stream.name] = has_rows(stream, entries, parts, durations)
        digests[stream.name] = _digest(stream, contents)
    return Dataset(
        ids=ids,
        videos=videos,
        classes=classes,
        targets=targets,
        groups=groups[takes_part],
        splits=np.full(len(ids), "train"),
        group_names=group_names(labels.entries, groups),
        has=has,
        streams=digests,
        parts=parts,
    )


def _balanced(whole: Dataset, tested: list[Dataset], are_folds: bool) -> list[Dataset]:
    is_skewed = are_folds and are_skewed(whole.strata, [dataset.indices("test") for dataset in tested])
    return [
        replace(dataset, is_balanced=is_skewed or is_uneven(dataset.targets[dataset.indices("train")]))
        for dataset in (whole, *tested)
    ]


def _folds(whole: Dataset, folds: int | str) -> list[Dataset]:
    datasets = []
    for name, test in tested_folds(whole.strata, whole.groups, whole.group_names, folds).items():
        splits = whole.splits.copy()
        splits[test] = "test"
        datasets.append(replace(whole, name=name, splits=splits))
    return datasets


def _check_study(study: Study, experiment: Experiment, streams: list[StageStreams]) -> None:
    """It adds to the study's notes."""
    if any(dataset.is_balanced for dataset in study.datasets):
        study.notes.append(
            "The classes differ in size, or between folds, so training weighs them equally (`balance_classes`)."
        )
    for stream in streams:
        note_lacking(study.final, stream, study.notes)
    if experiment.is_zero_shot and not study.final.is_seen.any():
        return
    for dataset in study.tested:
        check_dataset(dataset, streams, study.notes)
        if isinstance(experiment, Classification):
            check_classes(dataset)


def _participants(
    labels: Labels, has_split: np.ndarray, streams: list[StageStreams], notes: list[str]
) -> tuple[np.ndarray, list[str]]:
    """(entries,): which have a split and any stream. Also the labelled samples that have no stream."""
    usable = set().union(*streams)
    takes_part = has_split & np.array([entry.video in usable for entry in labels.entries])
    lacking = [labels.entries[index] for index in np.flatnonzero(has_split & ~takes_part)]
    lacking += [entry for entry in labels.unmatched if entry.split != UNUSED]
    missing = list(dict.fromkeys(entry.video for entry in lacking))
    if missing:
        notes.append(f"Left out {count(len(missing), 'labelled sample')} without features: {listing(missing)}.")
    if not takes_part.any():
        inputs = " or ".join(stream.name for stream in streams)
        raise UserError(f"No training sample has {inputs}. Run `reelmill run`, then `status`.")
    samples = set().union(*(stream.samples for stream in streams))
    if unlabelled := sorted(samples - {entry.video for entry in labels.entries}):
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
