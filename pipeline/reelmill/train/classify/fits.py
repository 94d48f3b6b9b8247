"""One training of one classifier."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from reelmill.train.classify.methods import Model
from reelmill.train.data.dataset import Dataset
from reelmill.train.data.folds import Fold
from reelmill.train.task import TRAINING_VERSION, FitContext
from reelmill.utils.files import json_digest

if TYPE_CHECKING:
    from torch import Tensor, nn

NETWORK_FOLDS = 3
LINEAR_FOLDS = 5


@dataclass(frozen=True, eq=False)
class ClassifierFit:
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
    def parents(self) -> list["ClassifierFit"]:
        return [replace(self, model=parent) for parent in self.model.parents]

    @property
    def held_out_fits(self) -> list["ClassifierFit"]:
        """Those whose "held_out" logits together cover the samples that can be held out."""
        has_own = self.model.is_linear or len(self.dataset.indices("validation"))
        return [self] if has_own else [replace(self, fold=fold) for fold in range(len(self.folds))]

    @cached_property
    def digest(self) -> str:
        inputs = [{**asdict(spec), "name": self.dataset.streams[spec.name]} for spec in self.model.inputs]
        return json_digest(
            [TRAINING_VERSION, inputs, self.model.fusion, self.model.epochs, self.dataset.digest, self.seed, self.fold]
        )

    def run(self, context: FitContext) -> tuple["nn.Module", dict[str, "Tensor"]]:
        from reelmill.train.classify.fitting import fit_classifier

        return fit_classifier(self, context)
