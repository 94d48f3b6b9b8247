"""One training of one classifier."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from safetensors import safe_open

from reelmill.store.layout import Store
from reelmill.train.classify.methods import Model
from reelmill.train.data.dataset import Dataset
from reelmill.train.data.folds import Fold
from reelmill.train.task import TRAINING_VERSION, FitContext
from reelmill.utils.files import json_digest

if TYPE_CHECKING:
    from torch import Tensor, nn

NETWORK_FOLDS = 3
LINEAR_FOLDS = 5
# Samples times features times classes. Such a fit takes about two seconds.
MAX_QUICK_LINEAR_SIZE = 10_000_000


@dataclass(frozen=True, eq=False)
class ClassifierFit:
    model: Model
    dataset: Dataset
    seed: int
    # The fold to hold out, or None for the model that is tested and kept.
    fold: int | None = None

    @property
    def held_samples(self) -> np.ndarray:
        """Those that it is validated on, unless it draws folds of its own."""
        if self.model.is_zero_shot and not len(self.dataset.indices("validation")):
            return self.dataset.indices("train")
        return self.dataset.indices("validation") if self.fold is None else self.folds[self.fold][1]

    @property
    def folds(self) -> list[Fold]:
        return self.dataset.folds(self.seed, LINEAR_FOLDS if self.model.is_linear else NETWORK_FOLDS)

    @property
    def training_samples(self) -> np.ndarray:
        samples = self.dataset.indices("train") if self.fold is None else self.folds[self.fold][0]
        return samples[self.dataset.has_any(self.model.used_inputs)[samples]]

    @property
    def is_slow(self) -> bool:
        if not self.model.is_linear:
            return True
        width = sum(spec.width for spec in self.model.inputs)
        return len(self.dataset.ids) * width * len(self.dataset.classes) > MAX_QUICK_LINEAR_SIZE

    @property
    def parents(self) -> list["ClassifierFit"]:
        return [*self.stream_fits, *(fit for single in self.single_fits for fit in single.held_out_fits)]

    @property
    def stream_fits(self) -> list["ClassifierFit"]:
        """The networks that it starts from, or learns from."""
        return [replace(self, model=parent) for parent in self.model.parents]

    @property
    def single_fits(self) -> list["ClassifierFit"]:
        """All folds share them, since they give only one number a stream. None has seen a test sample."""
        return [replace(self, model=single, fold=None) for single in self.model.singles]

    @property
    def held_out_fits(self) -> list["ClassifierFit"]:
        """Those whose "held_out" logits together cover the samples that can be held out."""
        has_own = self.model.is_linear or len(self.dataset.indices("validation"))
        return [self] if has_own else [replace(self, fold=fold) for fold in range(len(self.folds))]

    @cached_property
    def digest(self) -> str:
        inputs = [{**asdict(spec), "name": self.dataset.streams[spec.name]} for spec in self.model.inputs]
        model = asdict(self.model) | {"inputs": inputs, "singles": [fit.digest for fit in self.single_fits]}
        return json_digest([TRAINING_VERSION, model, self.dataset.digest, self.seed, self.fold])

    @property
    def title(self) -> str:
        inputs = "+".join(spec.name for spec in self.model.inputs)
        validation = None if self.fold is None else f"validation{self.fold + 1}"
        return "-".join(filter(None, [inputs, self.model.fusion, self.dataset.name, f"seed{self.seed}", validation]))

    def held_logits(self, store: Store) -> np.ndarray:
        """(samples, classes), of its `held_out_fits`. A sample is held out by one at most, and is NaN in the others."""
        return np.fmax.reduce([fit.tensor(store, "held_out") for fit in self.held_out_fits])

    def tensor(self, store: Store, name: str) -> np.ndarray:
        with safe_open(store.fit_file(self.digest), "numpy") as file:
            return file.get_tensor(name)

    def run(self, context: FitContext) -> tuple["nn.Module", dict[str, "Tensor"]]:
        from reelmill.train.classify.fitting import fit_classifier

        return fit_classifier(self, context)
