"""Which samples an experiment trains, validates and tests on."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reelmill.config import Config
from reelmill.config.schema import Classification, Experiment
from reelmill.errors import UserError, count, listing
from reelmill.files import json_digest
from reelmill.labels import load_labels
from reelmill.labels.entry import Entry
from reelmill.reader import StageStreams
from reelmill.split_names import split_name
from reelmill.train.inputs import Input
from reelmill.train.splits import Fold, grouped_folds

# One in this many is held out as the test, where the labels name none.
TEST_FOLDS = 5
# Beyond this many training samples, one fold says enough.
MAX_CROSS_VALIDATED = 10_000


@dataclass(frozen=True, eq=False)
class Cohort:
    ids: list[str]
    classes: list[str]
    # (samples,), or (samples, classes) zeros and ones for multi-label.
    targets: np.ndarray
    # Each is (samples,). A role is "train", "validation" or "test".
    groups: np.ndarray
    roles: np.ndarray
    # By stage: (samples,) bool, and a digest of exactly what those samples hold.
    has: dict[str, np.ndarray]
    streams: dict[str, str]
    # Labelled samples that could not take part.
    missing: list[str]
    # What the user should know before believing the scores.
    notes: list[str]

    def indices(self, role: str) -> np.ndarray:
        return np.flatnonzero(self.roles == role)

    def has_any(self, inputs: Iterable[Input]) -> np.ndarray:
        return np.logical_or.reduce([self.has[spec.name] for spec in inputs])

    @cached_property
    def strata(self) -> np.ndarray:
        """(samples,): the class, or the first of several."""
        return self.targets if self.targets.ndim == 1 else self.targets.argmax(axis=1)

    @cached_property
    def digest(self) -> str:
        """Of all that training may see. The test's labels are not part of it."""
        seen = self.roles != "test"
        return json_digest(
            [self.ids, self.classes, self.roles.tolist(), self.groups[seen].tolist(), self.targets[seen].tolist()]
        )

    def folds(self, seed: int, most: int) -> list[Fold]:
        """The labels' own validation split, or else folds of the training samples. Never a test sample."""
        train, validation = self.indices("train"), self.indices("validation")
        if len(validation):
            return [(train, validation)]
        is_large = len(train) > MAX_CROSS_VALIDATED
        folds = grouped_folds(self.strata[train], self.groups[train], seed, 10 if is_large else most)
        return [(train[fit], train[held]) for fit, held in folds[: 1 if is_large else None]]


def assemble(config: Config, experiment: Experiment, streams: list[StageStreams]) -> tuple[Cohort, list[Entry]]:
    """Also the test split's labels. The cohort holds no segment's time, so training cannot see one."""
    multi_label = not isinstance(experiment, Classification) or experiment.multi_label
    samples = {sample_id: item for stream in reversed(streams) for sample_id, item in stream.samples.items()}
    _check_joined(streams)
    sources = experiment.labels or config.labels
    # Only the first stream's folders are classes.
    names = {sample_id: item.name for sample_id, item in (samples if sources else streams[0].samples).items()}
    labels = load_labels(sources, config.folder, names, multi_label)
    entries, notes = labels.entries, list[str]()
    groups = _groups(entries, [samples[entry.video].content for entry in entries])
    roles = _roles(experiment, entries, groups, notes)

    finished = {stream.name: set(stream) for stream in streams}
    usable = set.union(*finished.values())
    takes_part = np.array([entry.video in usable for entry in entries]) & (roles != "")
    missing = [entry.video for entry, role in zip(entries, roles, strict=True) if role and entry.video not in usable]
    missing += list(dict.fromkeys(entry.video for entry in labels.unmatched if entry.split != "unused"))
    if missing:
        notes.append(f"Left out {count(len(missing), 'labelled sample')} without features: {listing(missing)}.")
    if unlabelled := sorted(samples.keys() - labels.classes.keys()):
        notes.append(f"Left out {count(len(unlabelled), 'sample')} without a label: {listing(unlabelled)}.")

    ids = [entry.video for entry, is_in in zip(entries, takes_part, strict=True) if is_in]
    classes = sorted(set().union(*(labels.classes[sample_id] for sample_id in ids)))
    index_of = {name: index for index, name in enumerate(classes)}
    if multi_label:
        targets = np.array([[name in labels.classes[sample_id] for name in classes] for sample_id in ids], np.int8)
    else:
        targets = np.array([index_of[min(labels.classes[sample_id])] for sample_id in ids])
    contents = {
        s.name: [s.samples[each].content if each in finished[s.name] else None for each in ids] for s in streams
    }
    cohort = Cohort(
        ids,
        classes,
        targets,
        groups[takes_part],
        roles[takes_part],
        {name: np.array([content is not None for content in column]) for name, column in contents.items()},
        {stream.name: json_digest([stream.key, contents[stream.name]]) for stream in streams},
        missing,
        notes,
    )
    _check(cohort, streams)
    tested = {(entry.video, entry.split) for entry, role in zip(entries, roles, strict=True) if role == "test"}
    splits = {split for _, split in tested} - {None}
    return cohort, [entry for entry in labels.everything if entry.split in splits or (entry.video, None) in tested]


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


def _groups(entries: list[Entry], contents: list[str]) -> np.ndarray:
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


def _roles(experiment: Experiment, entries: list[Entry], groups: np.ndarray, notes: list[str]) -> np.ndarray:
    """Decided on all labelled samples, so that a failed video moves no other one. "" is for no role."""
    if not any(entry.split for entry in entries):
        if experiment.train_split or experiment.test_split:
            raise UserError("The labels have no splits for `train_split` or `test_split` to name. Add a split column.")
        roles = np.full(len(entries), "train", "U10")
        roles[grouped_folds(np.array([entry.label for entry in entries]), groups, 0, TEST_FOLDS)[0][1]] = "test"
        notes.append(
            f"The labels have no split, so the test is {count(sum(roles == 'test'), 'sample')}, held out by group."
        )
        return roles
    splits = Counter(entry.split for entry in entries)
    train_split, test_split = split_name(experiment.train_split or "train"), split_name(experiment.test_split or "test")
    # As in THUMOS14, whose untrimmed training videos are called so.
    if not experiment.train_split and splits.keys() == {"validation", "test"} and test_split == "test":
        train_split = "validation"
    # As in Kinetics and ActivityNet, whose results are reported on it.
    if not experiment.test_split and "test" not in splits and "validation" in splits and train_split != "validation":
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


def _check(cohort: Cohort, streams: list[StageStreams]) -> None:
    train, test = cohort.indices("train"), cohort.indices("test")
    if not len(train) or not len(test):
        inputs = " or ".join(stream.name for stream in streams)
        raise UserError(
            f"No {'test' if len(train) else 'training'} sample has {inputs}. Run `reelmill run`, then `status`."
        )
    if len(np.unique(cohort.targets[train], axis=0)) < 2:
        raise UserError("All training samples have the same label. Add samples of another class.")
    trained = np.unique(cohort.targets[train]) if cohort.targets.ndim == 1 else cohort.targets[train].nonzero()[1]
    if unseen := np.delete(cohort.classes, trained).tolist():
        cohort.notes.append(f"No training sample has the class {listing(unseen)}.")
    for stream in streams:
        lacking = {sample_id for sample_id, has in zip(cohort.ids, cohort.has[stream.name], strict=True) if not has}
        for ids, cause in (
            (lacking & stream.absent, "is absent"),
            (lacking - stream.absent, "has no file, failed or is not computed"),
        ):
            if ids:
                cohort.notes.append(
                    f"{stream.name} {cause} in {count(len(ids), 'sample')}: {listing(sorted(ids), 5)}. "
                    f"The other streams classify them; for {stream.name} alone they count as wrong."
                )
    if leaked := [cohort.ids[index] for index in test[np.isin(cohort.groups[test], cohort.groups[train])]]:
        cohort.notes.append(
            "Warning: the scores may be too high. Training samples share a group or a file "
            f"with {count(len(leaked), 'test sample')}: {listing(leaked, 5)}."
        )
