"""Which samples an experiment trains, validates and tests on."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reelmill.config import Config
from reelmill.config.schema import Experiment
from reelmill.errors import UserError, count, listing
from reelmill.labels import load_labels
from reelmill.labels.entry import Entry, split_name
from reelmill.reader import StageStreams
from reelmill.train.splits import Fold, grouped_folds


@dataclass(frozen=True)
class Cohort:
    ids: list[str]
    classes: list[str]
    # Each is (samples,). A role is "train", "validation" or "test".
    targets: np.ndarray
    groups: np.ndarray
    roles: np.ndarray
    # Labelled samples that could not take part.
    missing: list[str]
    # What the user should know before believing the scores.
    notes: list[str]

    def indices(self, role: str) -> np.ndarray:
        return np.flatnonzero(self.roles == role)

    def folds(self, seed: int) -> list[Fold]:
        """The labels' own validation split, or else folds of the training samples. Never a test sample."""
        train, validation = self.indices("train"), self.indices("validation")
        if len(validation):
            return [(train, validation)]
        return [(train[fit], train[held]) for fit, held in grouped_folds(self.targets[train], self.groups[train], seed)]


def assemble(config: Config, experiment: Experiment, streams: list[StageStreams]) -> Cohort:
    samples = {sample_id: item for stream in streams for sample_id, item in stream.samples.items()}
    labels = load_labels(config.labels, {sample_id: item.name for sample_id, item in samples.items()})
    entries, notes = labels.entries, list[str]()
    groups = _groups(entries, [samples[entry.video].content for entry in entries])
    roles = _roles(experiment, entries, groups, notes)

    finished = set.intersection(*map(set, streams))
    takes_part = np.array([entry.video in finished for entry in entries]) & (roles != "")
    missing = [entry.video for entry, role in zip(entries, roles, strict=True) if role and entry.video not in finished]
    missing += [entry.video for entry in labels.unmatched]
    if missing:
        notes.append(f"Left out {count(len(missing), 'labelled sample')} without features: {listing(missing)}.")
    if unlabelled := sorted(samples.keys() - {entry.video for entry in entries}):
        notes.append(f"Left out {count(len(unlabelled), 'sample')} without a label: {listing(unlabelled)}.")

    entries = [entry for entry, is_in in zip(entries, takes_part, strict=True) if is_in]
    classes, targets = np.unique([entry.label for entry in entries], return_inverse=True)
    ids = [entry.video for entry in entries]
    cohort = Cohort(ids, classes.tolist(), targets, groups[takes_part], roles[takes_part], missing, notes)
    _check(cohort, streams)
    return cohort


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
        roles = np.full(len(entries), "train", "U10")
        roles[grouped_folds(np.array([entry.label for entry in entries]), groups, seed=0)[0][1]] = "test"
        notes.append(
            f"The labels have no split, so {count(sum(roles == 'test'), 'sample')} were held out by group as the test."
        )
        return roles
    train_split, test_split = split_name(experiment.train_split), split_name(experiment.test_split)
    splits = Counter(entry.split for entry in entries)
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
        inputs = " and ".join(stream.name for stream in streams)
        raise UserError(
            f"No {'test' if len(train) else 'training'} sample has {inputs}. Run `reelmill run`, then `status`."
        )
    if len(set(cohort.targets[train])) < 2:
        raise UserError(
            f'Every training sample is of the class "{cohort.classes[cohort.targets[train[0]]]}". Add others.'
        )
    if unseen := sorted(set(cohort.targets) - set(cohort.targets[train])):
        cohort.notes.append(f"No training sample has the class {listing(cohort.classes[target] for target in unseen)}.")
    if leaked := [cohort.ids[index] for index in test[np.isin(cohort.groups[test], cohort.groups[train])]]:
        cohort.notes.append(
            f"Warning: the scores may be too high. {count(len(leaked), 'test sample')} share a group or a file "
            f"with training samples: {listing(leaked, 5)}."
        )
