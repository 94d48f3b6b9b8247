"""Which samples an experiment trains, validates and tests on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reelmill.errors import UserError, count
from reelmill.labels.spans import Span
from reelmill.train.data.balancing import as_repeats, sample_weights
from reelmill.train.data.folds import Fold, grouped_folds
from reelmill.train.data.inputs import Input
from reelmill.utils.files import json_digest

# Beyond this many training samples, one fold says enough.
MAX_CROSS_VALIDATED = 10_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """An experiment's samples, divided in one way."""

    ids: list[str]
    # Each sample's id in the streams. It differs from its own where a video has several samples.
    videos: list[str]
    classes: list[str]
    # (samples,), or (samples, classes) zeros and ones for multi-label.
    targets: np.ndarray
    # Each is (samples,). A split is "train", "validation", "test", or "" for none.
    groups: np.ndarray
    splits: np.ndarray
    # By number. It is "" where the labels name none.
    group_names: list[str]
    # By stage: (samples,) bool, and a digest of exactly what those samples hold.
    has: dict[str, np.ndarray]
    streams: dict[str, str]
    # By id, for samples whose label is of only a part.
    parts: dict[str, Span]
    # Whether each class weighs the same in training and validation.
    is_balanced: bool = False
    # Of its fold or official split.
    name: str = ""

    @property
    def when_tested(self) -> str:
        """For the end of a clause."""
        return f" when {self.name} is tested" if self.name else ""

    @cached_property
    def is_seen(self) -> np.ndarray:
        """(samples,): whether training may see it."""
        return np.isin(self.splits, ("train", "validation"))

    def balanced(self, samples: np.ndarray) -> np.ndarray:
        """With those of rare classes repeated. A sample is repeated alike in whatever company."""
        if not self.is_balanced:
            return samples
        repeats = np.zeros(len(self.ids), int)
        for own in filter(len, map(self.indices, ("train", "validation"))):
            repeats[own] = as_repeats(self.weights(own)[own], self.strata[own])
        return samples.repeat(repeats[samples])

    def weights(self, samples: np.ndarray) -> np.ndarray:
        """How much each of all samples counts, where a model is fitted or judged on just these."""
        weights = np.zeros(len(self.ids))
        weights[samples] = sample_weights(self.targets[samples]) if self.is_balanced else 1
        return weights

    def indices(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.splits == split)

    @cached_property
    def spans(self) -> list[Span | None]:
        return [self.parts.get(sample_id) for sample_id in self.ids]

    @property
    def usual_samples(self) -> np.ndarray:
        """The training samples. A zero-shot experiment may have none, and then the test's stand in."""
        return self.indices("train" if self.is_seen.any() else "test")

    def has_any(self, inputs: Iterable[Input]) -> np.ndarray:
        return np.logical_or.reduce([self.has[spec.name] for spec in inputs])

    @cached_property
    def strata(self) -> np.ndarray:
        """(samples,): the class, or the first of several."""
        return self.targets if self.targets.ndim == 1 else self.targets.argmax(axis=1)

    @cached_property
    def samples_digest(self) -> str:
        """The same however they are divided."""
        return json_digest([self.ids, self.parts])

    @cached_property
    def digest(self) -> str:
        """Of all that training may see. The test's labels are not part of it."""
        seen = self.is_seen
        contents = [
            self.ids,
            self.classes,
            self.splits.tolist(),
            self.groups[seen].tolist(),
            self.targets[seen].tolist(),
        ]
        if self.parts or self.is_balanced:
            contents.append([self.parts, self.is_balanced])
        return json_digest(contents)

    def folds(self, seed: int, most: int) -> list[Fold]:
        """The labels' own validation split, or else folds of the training samples. Never a test sample."""
        if (seed, most) not in self._folds:
            self._folds[seed, most] = self._drawn_folds(seed, most)
        return self._folds[seed, most]

    @cached_property
    def _folds(self) -> dict[tuple[int, int], list[Fold]]:
        """Drawing them takes seconds for many groups."""
        return {}

    def _drawn_folds(self, seed: int, most: int) -> list[Fold]:
        train = self.indices("train")
        validation = self.indices("validation")
        if len(validation):
            return [(train, validation)]
        is_large = len(train) > MAX_CROSS_VALIDATED
        if len(set(self.groups[train])) < 2:
            raise UserError(
                f"The training samples are all of one group{self.when_tested}, so none can be held out to validate on. "
                "Add groups, or a validation split."
            )
        folds = grouped_folds(self.strata[train], self.groups[train], seed, 10 if is_large else most)
        return [(train[fit], train[held]) for fit, held in folds[: 1 if is_large else None]]


@dataclass(frozen=True, eq=False)
class Study:
    """All the ways in which an experiment divides its samples."""

    # One split, several official ones, or folds.
    tested: list[Dataset]
    # What the saved model is fitted on: the one split, or else all samples.
    final: Dataset
    # Folds' predictions are scored together, since a fold may lack classes. Official splits' scores are averaged.
    is_pooled: bool
    # Labelled samples that could not take part.
    missing: list[str]
    # What the user should know before believing the scores.
    notes: list[str]
    # How the labels were understood.
    label_notes: list[str]

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys([*self.tested, self.final]))

    @cached_property
    def tests(self) -> np.ndarray:
        """The test samples, of one dataset after another."""
        return np.concatenate([dataset.indices("test") for dataset in self.tested])

    @cached_property
    def test_folds(self) -> np.ndarray:
        """For each of `tests`, the place of its dataset in `tested`."""
        return np.repeat(range(len(self.tested)), [len(dataset.indices("test")) for dataset in self.tested])

    def baseline_dataset(self, tested: Dataset) -> Dataset:
        """Whose commonest class the baseline names. A fold's own would be the one that its test has least of."""
        return self.final if self.is_pooled else tested

    def sizes(self) -> dict[str, int]:
        """The samples that the saved model saw, and those that were tested."""
        seen = {split: len(self.final.indices(split)) for split in ("train", "validation")}
        return seen | {"test": len(np.unique(self.tests))}

    def describe(self) -> str:
        sizes = self.sizes()
        if len(self.tested) == 1:
            return f"{sizes['train']:,} training and {count(sizes['test'], 'test sample')}"
        if self.is_pooled:
            return f"{len(self.tested)} folds of {sizes['test']:,} samples, scored together"
        usual_size = len(self.tests) // len(self.tested)
        return f"the mean of {len(self.tested)} splits, with {usual_size:,} test samples on average"
