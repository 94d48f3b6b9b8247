"""How an experiment is tested: on one split, on a benchmark's official splits, or on folds."""

from dataclasses import replace

import numpy as np

from reelmill.config.schema import Experiment, Localization
from reelmill.errors import UserError, count
from reelmill.labels import Labels, official_splits
from reelmill.labels.entry import Entry
from reelmill.train.data.splits import (
    LabelSource,
    cross_validated_entries,
    labels_and_splits,
    labels_of,
    without_copies_of_tests,
)
from reelmill.utils.split_names import UNUSED
from reelmill.workspace.reader import Features, StageStreams


def labels_and_protocol(
    features: Features, experiment: Experiment, streams: list[StageStreams], notes: list[str]
) -> tuple[Labels, dict[str, np.ndarray]]:
    """The labels, and by the name of each official split, their entries' splits. With `folds`, all are "train"."""
    config = features.config
    official = official_splits(experiment.labels or config.labels, config.folder)
    if len(official) > 1 and (experiment.folds or isinstance(experiment, Localization)):
        (first,) = next(iter(official.values()))
        user = "`folds`" if experiment.folds else "A localiser"
        raise UserError(
            f"{user} cannot use {len(official)} official splits. Name one of them in `labels`, such as {first}"
        )
    found = {}
    for name, sources in official.items():
        source = LabelSource(sources, experiment.train_split, experiment.test_split, experiment.has_segment_samples)
        own_notes: list[str] = []
        found[name] = _divided(features, experiment, streams, source, own_notes)
        notes += [f"{name.capitalize()}: {note}" if name else note for note in own_notes]
    return _merged(found)


def _divided(
    features: Features, experiment: Experiment, streams: list[StageStreams], source: LabelSource, notes: list[str]
) -> tuple[Labels, np.ndarray]:
    if experiment.folds:
        labels = labels_of(features, streams, source, experiment.is_multi_label)
        return labels, np.where(cross_validated_entries(labels.entries, source.train_split, notes), "train", "")
    if experiment.is_zero_shot and not (source.train_split or source.test_split):
        labels = labels_of(features, streams, source, experiment.is_multi_label)
        if all(entry.split != "train" for entry in labels.entries):
            return labels, np.array(["" if entry.split == UNUSED else "test" for entry in labels.entries])
    labels, splits = labels_and_splits(features, streams, source, experiment.is_multi_label, notes)
    splits = without_copies_of_tests(labels.entries, splits, streams, notes)
    if isinstance(experiment, Localization) and (spare := sum(splits == "validation")):
        notes.append(f"Left out {count(spare, 'validation sample')}, since nothing in a localiser is chosen on them.")
    return labels, splits


def _merged(found: dict[str, tuple[Labels, np.ndarray]]) -> tuple[Labels, dict[str, np.ndarray]]:
    """One split's lists may leave out a sample that another's have."""
    entries: dict[str, Entry] = {}
    classes: dict[str, set[str]] = {}
    unmatched = []
    for labels, _ in found.values():
        entries |= {entry.sample_id: entry for entry in labels.entries}
        classes |= labels.classes
        unmatched += labels.unmatched
    splits_by_name = {}
    for name, (labels, splits) in found.items():
        split_of = {entry.sample_id: split for entry, split in zip(labels.entries, splits, strict=True)}
        splits_by_name[name] = np.array([split_of.get(sample_id, "") for sample_id in entries])
    return replace(labels, entries=list(entries.values()), classes=classes, unmatched=unmatched), splits_by_name
