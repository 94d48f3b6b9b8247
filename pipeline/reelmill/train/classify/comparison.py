"""An experiment's methods on one dataset: their fits, and every choice among them. No choice sees a test sample."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from reelmill.errors import UserError
from reelmill.evaluation.classes import main_score, memberships
from reelmill.store.layout import Store
from reelmill.train.classify.fits import ClassifierFit
from reelmill.train.classify.methods import Method, Model
from reelmill.train.classify.scoring import Fused, after_votes, cross_validated, fuse
from reelmill.train.data.dataset import Dataset

# One sure mistake must not outweigh many samples.
MIN_PROBABILITY = 1e-3


class Validation(NamedTuple):
    # A percentage: the accuracy, or the mAP with several labels.
    score: float
    loss: float

    @property
    def rank(self) -> tuple[float, float]:
        return -self.score, self.loss


class Comparison:
    def __init__(
        self, dataset: Dataset, designs: list[dict[str, Method]], seeds: list[int], is_auto: bool, store: Store
    ) -> None:
        """`designs` has the methods by name, as each trial of a search sets them."""
        self.dataset = dataset
        self.designs = designs
        self._seeds = seeds
        self._store = store
        self.fit = cache(lambda model, seed: ClassifierFit(model, dataset, seed))
        self.validation = cache(self._validation)
        # By method: the distinct trials of its first model.
        self._options: dict[str, list[Model]] = {}
        # Folds triple a network's cost, so they are fitted only where something is learned or chosen from them.
        self._validated: set[Model] = set()
        for name in designs[0]:
            methods = [design[name] for design in designs]
            self._options[name] = options = list(dict.fromkeys(method.models[0] for method in methods))
            if is_auto or (methods[0].has_own_model and len(options) > 1):
                self._validated.update(options)
            for method in methods:
                self._validated.update(method.models if method.needs_held_out else method.models[0].singles)

    def check_validation(self, experiment: str) -> None:
        validation = self.dataset.indices("validation")
        if not len(validation):
            return
        for model in self.all_models():
            if self._has_held_out(model) and not self.dataset.has_any(model.used_inputs)[validation].any():
                raise UserError(
                    f"{experiment}: no validation sample has {model.inputs[0].name}, so nothing can be chosen for it. "
                    "Add some, or label them as training samples, and folds of those are used."
                )

    def all_models(self) -> list[Model]:
        """Of every trial."""
        return _models_of(method for design in self.designs for method in design.values())

    def trial_fits(self) -> list[ClassifierFit]:
        fits = []
        for options in (own for own in self._options.values() if len(own) > 1):
            for seed in self._seeds:
                fits += [fit for model in options for fit in self._held_out_fits(model, seed)]
        return fits

    def fits(self) -> list[ClassifierFit]:
        fits = []
        for seed in self._seeds:
            for model in self.models:
                fits += [self.fit(model, seed), *self._held_out_fits(model, seed)]
        return fits

    @cached_property
    def methods(self) -> dict[str, Method]:
        """Each model has the settings that did best for it. This needs the `trial_fits`."""
        best: dict[Model, Model] = {}
        methods = {}
        for name, options in self._options.items():
            chosen = self._best_model(options)
            best |= dict.fromkeys(options, chosen)
            method = next(design[name] for design in self.designs if design[name].models[0] == chosen)
            # The inputs alone come first, so all of a fusion's other models are chosen by now.
            methods[name] = replace(method, models=tuple(best.get(model, model) for model in method.models))
        return methods

    @property
    def models(self) -> list[Model]:
        return _models_of(self.methods.values())

    @cached_property
    def best_method(self) -> str:
        return min(self.methods, key=lambda name: self.validation(self.methods[name]).rank)

    def has_validation(self, method: Method) -> bool:
        if not self.dataset.is_seen.any():
            return False
        return bool(len(self.dataset.indices("validation"))) or all(map(self._has_held_out, method.models))

    def test(self, method: Method, seed: int) -> Fused:
        test = self.dataset.indices("test")
        logits = np.stack([self.tensor(model, seed, "logits")[test] for model in method.models])
        held, held_logits = self._held_out(method, seed)
        targets = self.dataset.targets[held]
        return fuse(method.rule, *after_votes(method.voters, logits, held_logits, targets, seed), targets, seed)

    def seconds(self, method: Method, seed: int) -> float:
        """Of all the fits that the method needs."""
        fits = []
        for model in method.models:
            fits += [self.fit(model, seed), *(self._held_out_fits(model, seed) if method.needs_held_out else ())]
        fits += [parent for fit in fits for parent in fit.parents]
        return sum({fit.digest: float(fit.tensor(self._store, "seconds")) for fit in fits}.values())

    def tensor(self, model: Model, seed: int, name: str) -> np.ndarray:
        return self.fit(model, seed).tensor(self._store, name)

    def held_logits(self, model: Model, seed: int) -> np.ndarray:
        """(samples, classes), NaN where a sample was not held out."""
        if model in self._validated:
            return self.fit(model, seed).held_logits(self._store)
        return self.tensor(model, seed, "held_out")

    def _has_held_out(self, model: Model) -> bool:
        return model.is_linear or model in self._validated

    def _held_out_fits(self, model: Model, seed: int) -> list[ClassifierFit]:
        fit = self.fit(model, seed)
        return fit.held_out_fits if model in self._validated else [fit]

    def _best_model(self, options: list[Model]) -> Model:
        if len(options) == 1:
            return options[0]
        return min(options, key=lambda model: self.validation(Method((model,))).rank)

    def _held_out(self, method: Method, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The held-out samples, with those of rare classes repeated, and their (models, samples, classes) logits."""
        logits = np.stack([self.held_logits(model, seed) for model in method.models])
        held = self.dataset.balanced(np.flatnonzero(~np.isnan(logits[..., 0]).all(axis=0)))
        return held, logits[:, held]

    def _validation(self, method: Method) -> Validation:
        """The mean over the seeds."""
        dataset = self.dataset
        # Samples that lack all of this method's streams count against it, as they do in the test.
        share = dataset.has_any(spec for model in method.models for spec in model.used_inputs)[dataset.is_seen].mean()
        by_seed = []
        for seed in self._seeds:
            held, logits = self._held_out(method, seed)
            targets = dataset.targets[held]
            logits, _ = after_votes(method.voters, logits, logits, targets, seed)
            probabilities = cross_validated(method.rule, logits, targets, dataset.groups[held], seed)
            loss = share * _log_loss(probabilities, targets) - (1 - share) * np.log(MIN_PROBABILITY)
            by_seed.append((share * main_score(probabilities, targets), loss))
        return Validation(*np.mean(by_seed, axis=0).tolist())


def _models_of(methods: Iterable[Method]) -> list[Model]:
    return list(dict.fromkeys(model for method in methods for model in method.models))


def _log_loss(probabilities: np.ndarray, targets: np.ndarray) -> float:
    members = memberships(targets, probabilities.shape[1])
    of_truth = probabilities[members] if targets.ndim == 1 else np.where(members, probabilities, 1 - probabilities)
    return -float(np.log(np.fmax(of_truth, MIN_PROBABILITY)).mean())
