"""Which samples an experiment trains, validates and tests on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reelmill.labels.spans import Span
from reelmill.train.data.balancing import as_repeats
from reelmill.train.data.folds import Fold, grouped_folds
from reelmill.train.data.inputs import Input
from reelmill.utils.files import json_digest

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
