"""One model trained with one seed on one set of samples: the unit of work, and of the cache."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from reelmill.store.layout import Store
from reelmill.train.classify.methods import Model
from reelmill.train.data.dataset import Dataset
from reelmill.train.data.folds import Fold
from reelmill.utils.files import json_digest

# Raise it when training changes, so that cached fits are not taken for new ones.
TRAINING_VERSION = 1
NETWORK_FOLDS, LINEAR_FOLDS = 3, 5


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    dataset: Dataset
    seed: int
    # The fold to hold out, or None for the model that is tested and kept.
    fold: int | None = None

    @cached_property
    def folds(self) -> list[Fold]:
        return self.dataset.folds(self.seed, LINEAR_FOLDS if self.model.is_linear else NETWORK_FOLDS)

    @property
    def training_samples(self) -> np.ndarray:
        samples = self.dataset.indices("train") if self.fold is None else self.folds[self.fold][0]
        return samples[self.dataset.has_any(self.model.used_inputs)[samples]]

    @property
    def is_network(self) -> bool:
        return not self.model.is_linear

    @property
    def parents(self) -> list["Fit"]:
        return [replace(self, model=parent) for parent in self.model.parents]

    @property
    def held_out_fits(self) -> list["Fit"]:
        """Those whose "held_out" logits together cover the samples that can be held out."""
        has_own = self.model.is_linear or len(self.dataset.indices("validation"))
        return [self] if has_own else [replace(self, fold=fold) for fold in range(len(self.folds))]

    @cached_property
    def digest(self) -> str:
        inputs = [{**asdict(spec), "name": self.dataset.streams[spec.name]} for spec in self.model.inputs]
        return json_digest(
            [TRAINING_VERSION, inputs, self.model.fusion, self.model.epochs, self.dataset.digest, self.seed, self.fold]
        )

    def path(self, store: Store) -> Path:
        return store.fit(self.digest)
