"""Which samples an experiment trains, validates and tests on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reelmill.config import Config
from reelmill.config.schema import Classification, Experiment, Localization
from reelmill.config.stages import chain_to
from reelmill.errors import UserError, count, listing
from reelmill.labels.entry import Entry
from reelmill.labels.groups import group_numbers
from reelmill.labels.spans import Span, labelled_parts, overrunning
from reelmill.operators import Source
from reelmill.train.data.balancing import as_repeats, sample_weights
from reelmill.train.data.folds import Fold, grouped_folds
from reelmill.train.data.inputs import Input
from reelmill.train.data.splits import LabelSource, labels_and_splits, without_copies_of_tests
from reelmill.utils.files import json_digest
from reelmill.utils.split_names import UNUSED
from reelmill.workspace.reader import Features, StageStreams

# Beyond this many training samples, one fold says enough.
MAX_CROSS_VALIDATED = 10_000


@dataclass(frozen=True, eq=False)
class Dataset:
    ids: list[str]
    classes: list[str]
    # (samples,), or (samples, classes) zeros and ones for multi-label.
    targets: np.ndarray
    # Each is (samples,). A split is "train", "validation" or "test".
    groups: np.ndarray
    splits: np.ndarray
    # By stage: (samples,) bool, and a digest of exactly what those samples hold.
    has: dict[str, np.ndarray]
    streams: dict[str, str]
    # Labelled samples that could not take part.
    missing: list[str]
    # What the user should know before believing the scores.
    notes: list[str]
    # How the labels were understood.
    label_notes: list[str]
    # By id, for samples whose label is of only a part.
    parts: dict[str, Span]
    # (samples,): how much each counts in training and validation. None if all count alike.
    weights: np.ndarray | None

    def balanced(self, samples: np.ndarray) -> np.ndarray:
        """With those of rare classes repeated. A sample is repeated alike in whatever company."""
        if self.weights is None:
            return samples
        repeats = np.zeros(len(self.ids), int)
        repeats[self.splits != "test"] = as_repeats(self.weights[self.splits != "test"])
        return samples.repeat(repeats[samples])

    def indices(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.splits == split)

    def has_any(self, inputs: Iterable[Input]) -> np.ndarray:
        return np.logical_or.reduce([self.has[spec.name] for spec in inputs])

    @cached_property
    def strata(self) -> np.ndarray:
        """(samples,): the class, or the first of several."""
        return self.targets if self.targets.ndim == 1 else self.targets.argmax(axis=1)

    @cached_property
    def digest(self) -> str:
        """Of all that training may see. The test's labels are not part of it."""
        seen = self.splits != "test"
        contents = [
            self.ids,
            self.classes,
            self.splits.tolist(),
            self.groups[seen].tolist(),
            self.targets[seen].tolist(),
        ]
        if self.parts or self.weights is not None:
            contents.append([self.parts, self.weights is not None])
        return json_digest(contents)

    def folds(self, seed: int, most: int) -> list[Fold]:
        """The labels' own validation split, or else folds of the training samples. Never a test sample."""
        train = self.indices("train")
        validation = self.indices("validation")
        if len(validation):
            return [(train, validation)]
        is_large = len(train) > MAX_CROSS_VALIDATED
        folds = grouped_folds(self.strata[train], self.groups[train], seed, 10 if is_large else most)
        return [(train[fit], train[held]) for fit, held in folds[: 1 if is_large else None]]


def build_dataset(
    features: Features, experiment: Experiment, streams: list[StageStreams]
) -> tuple[Dataset, list[Entry]]:
    """Also the test split's labels. The dataset holds no segment's time, so training cannot see one."""
    _check_joined(streams)
    multi_label = experiment.is_multi_label
    notes = list[str]()
    sources = tuple(experiment.labels or features.config.labels)
    label_source = LabelSource(sources, experiment.train_split, experiment.test_split)
    labels, splits = labels_and_splits(features, streams, label_source, multi_label, notes)
    splits = without_copies_of_tests(labels.entries, splits, streams, notes)
    entries, groups = labels.entries, group_numbers(labels.entries, [stream.samples for stream in streams])
    if isinstance(experiment, Localization) and (spare := sum(splits == "validation")):
        notes.append(f"Left out {count(spare, 'validation sample')}, since nothing in a localiser is chosen on them.")

    finished = {stream.name: set(stream) for stream in streams}
    usable = set.union(*finished.values())
    takes_part = np.array([entry.video in usable for entry in entries]) & (splits != "")
    missing = [entry.video for entry, split in zip(entries, splits, strict=True) if split and entry.video not in usable]
    missing += list(dict.fromkeys(entry.video for entry in labels.unmatched if entry.split != UNUSED))
    if missing:
        notes.append(f"Left out {count(len(missing), 'labelled sample')} without features: {listing(missing)}.")
    if unlabelled := sorted(set().union(*(stream.samples for stream in streams)) - labels.classes.keys()):
        notes.append(f"Left out {count(len(unlabelled), 'sample')} without a label: {listing(unlabelled)}.")

    ids = [entry.video for entry, is_in in zip(entries, takes_part, strict=True) if is_in]
    classes = sorted(set().union(*(labels.classes[sample_id] for sample_id in ids)))
    index_of = {name: index for index, name in enumerate(classes)}
    if multi_label:
        targets = np.array([[name in labels.classes[sample_id] for name in classes] for sample_id in ids], np.int8)
    else:
        targets = np.array([index_of[min(labels.classes[sample_id])] for sample_id in ids])
    contents = {}
    for s in streams:
        contents[s.name] = [s.samples[each].content if each in finished[s.name] else None for each in ids]
    members = set(ids)
    timed = [entry for entry in labels.everything if entry.video in members]
    if any(entry.segment for entry in timed):
        _check_rates(features.config, streams)
    parts = _parts(experiment, timed, streams, notes)
    weights = _weights(experiment, targets, splits[takes_part], notes)
    dataset = Dataset(
        ids,
        classes,
        targets,
        groups[takes_part],
        splits[takes_part],
        {name: np.array([content is not None for content in column]) for name, column in contents.items()},
        {stream.name: _digest(stream, contents[stream.name]) for stream in streams},
        missing,
        notes,
        labels.notes,
        parts,
        weights,
    )
    _check(dataset, streams)
    tested = {(entry.video, entry.split) for entry, split in zip(entries, splits, strict=True) if split == "test"}
    named_splits = {split for _, split in tested} - {None}
    return dataset, [
        entry for entry in labels.everything if entry.split in named_splits or (entry.video, None) in tested
    ]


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
        overrunning(entries, duration_of)
        return {}
    if experiment.is_multi_label and any(entry.segment for entry in entries):
        notes.append("The labels' times are not used: a classifier sees each whole sample. See `task: localize`.")
        return {}
    parts = labelled_parts(entries, duration_of)
    if parts:
        notes.append(f"In {count(len(parts), 'sample')}, only the labelled span is used, and not the whole video.")
    return parts


def _check_rates(config: Config, streams: list[StageStreams]) -> None:
    for stream in streams:
        source = chain_to(stream.name, config.stages)[0]
        if isinstance(source.operator, Source) and (setting := source.operator.guessed_rate()):
            raise UserError(
                f"The labels have times, but the files of {source.name} state no rate. Set its `{setting}`."
            )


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


def _check_joined(streams: list[StageStreams]) -> None:
    first = streams[0]
    for stream in streams:
        if not stream.samples:
            raise UserError(f"{stream.name} has no readable samples. See `reelmill status`.")
        if stream.samples.keys().isdisjoint(first.samples):
            raise UserError(
                f'{first.name} and {stream.name} share no sample: their ids are like "{next(iter(first.samples))}" '
                f'and "{next(iter(stream.samples))}". Give the files of one sample the same name.'
            )


def _check(dataset: Dataset, streams: list[StageStreams]) -> None:
    train = dataset.indices("train")
    test = dataset.indices("test")
    if not len(train) or not len(test):
        inputs = " or ".join(stream.name for stream in streams)
        raise UserError(
            f"No {'test' if len(train) else 'training'} sample has {inputs}. Run `reelmill run`, then `status`."
        )
    if len(np.unique(dataset.targets[train], axis=0)) < 2:
        raise UserError("All training samples have the same label. Add samples of another class.")
    trained = np.unique(dataset.targets[train]) if dataset.targets.ndim == 1 else dataset.targets[train].nonzero()[1]
    if unseen := np.delete(dataset.classes, trained).tolist():
        dataset.notes.append(f"No training sample has the class {listing(unseen)}.")
    for stream in streams:
        lacking = {sample_id for sample_id, has in zip(dataset.ids, dataset.has[stream.name], strict=True) if not has}
        for ids, cause in (
            (lacking & stream.absent, "is absent"),
            (lacking - stream.absent, "has no file, failed or is not computed"),
        ):
            if ids:
                dataset.notes.append(
                    f"{stream.name} {cause} in {count(len(ids), 'sample')}: {listing(sorted(ids), 5)}. "
                    f"The other streams decide there, and {stream.name} alone would be wrong."
                )
    for split, earlier in (("test", "train"), ("test", "validation"), ("validation", "train")):
        own = dataset.indices(split)
        if leaked := [
            dataset.ids[n] for n in own[np.isin(dataset.groups[own], dataset.groups[dataset.indices(earlier)])]
        ]:
            dataset.notes.append(
                f'Warning: the {split} scores may be too high. Samples in "{earlier}" share a group or a file '
                f"with {count(len(leaked), f'{split} sample')}: {listing(leaked, 5)}."
            )
