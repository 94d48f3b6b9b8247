"""A classification experiment: what it must fit, and the table that comes of it."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from safetensors.numpy import load_file

from reelmill.config import Config
from reelmill.errors import UserError
from reelmill.store.layout import Store
from reelmill.train.classify.fits import ClassifierFit
from reelmill.train.classify.methods import Method, Model, design
from reelmill.train.classify.record import ClassifierRecord, SavedMethod
from reelmill.train.classify.report import report_values
from reelmill.train.classify.scoring import cross_validated, fuse, percentages
from reelmill.train.data.building import build_dataset
from reelmill.train.data.inputs import Input, describe
from reelmill.train.results import ClassificationResult, Figures, PredictedClasses, Wanted
from reelmill.train.saved.folder import SCORES, SavedExperiment, Trained
from reelmill.train.saved.new_samples import NewFiles
from reelmill.train.saved.records import Curve
from reelmill.utils.files import json_digest
from reelmill.workspace.reader import Features


class SeedScores(NamedTuple):
    figures: dict[str, float]
    # (test samples, ...) each.
    arrays: dict[str, np.ndarray]


class ClassificationTask:
    def __init__(self, config: Config, features: Features, name: str) -> None:
        self.name = name
        self._config = config
        self._features = features
        self._settings = config.classification(name)
        self._seeds = list(range(self._settings.seeds))
        self._is_auto = self._settings.fusion == ["auto"]
        streams = [features[stage] for stage in config.stages_of(name)]
        self.dataset, _ = build_dataset(features, self._settings, streams)

        self._alone, self._fusions = design(config, name, self._describe(name))
        self._models: list[Model] = []
        # Folds triple a network's cost, so they are fitted only where something is learned or chosen from them.
        self._validated: set[Model] = set()
        for method in [*self._alone.values(), *self._fusions.values()]:
            self._models += [model for model in dict.fromkeys(method.models) if model not in self._models]
            if method.needs_held_out or self._is_auto:
                self._validated.update(method.models)
        self._check_validation()

        store = Store(config.store)
        self._fit = cache(lambda model, seed: ClassifierFit(model, self.dataset, seed))
        self._tensors = cache(lambda fit: load_file(store.fit(fit.digest)))
        contents = [
            list(self._alone),
            self._settings.identity(),
            [fit.digest for fit in self.fits()],
            self.dataset.targets.tolist(),
            self.dataset.missing,
            self.dataset.notes,
        ]
        self.folder = store.models / f"{name}-{json_digest(contents)[:10]}"

    def fits(self) -> list[ClassifierFit]:
        fits = []
        for seed in self._seeds:
            for model in self._models:
                fit = self._fit(model, seed)
                fits += [fit, *fit.parents, *self._held_out_fits(model, seed)]
        return fits

    def score(self) -> Trained:
        test = self.dataset.indices("test")
        scores = {
            "ids": np.array(self.dataset.ids)[test],
            "classes": np.array(self.dataset.classes),
            "targets": self.dataset.targets[test],
        }
        figures: dict[str, dict[str, Figures]] = {"streams": {}, "fusions": {}}
        for kind, methods in (("streams", self._alone), ("fusions", self._fusions)):
            for name, method in methods.items():
                by_seed = [self._score_seed(method, seed) for seed in self._seeds]
                figures[kind][name] = self._mean_figures(method, by_seed)
                for array in by_seed[0].arrays:
                    scores[f"{kind}/{name}/{array}"] = np.stack([each.arrays[array] for each in by_seed])
        result = self._result(figures["streams"], figures["fusions"])
        return Trained(self._record(result), self._saved_tensors(), {SCORES: scores})

    @staticmethod
    def predict(saved: SavedExperiment, files: NewFiles, wanted: Wanted) -> PredictedClasses:
        from reelmill.train.classify.predicting import predict_classes

        if wanted.all_segments or wanted.rows:
            raise UserError(f"{saved.name} is a classifier, so it has no segments or rows. Do not ask for them.")
        return predict_classes(saved, files, wanted.method)

    @staticmethod
    def report(saved: SavedExperiment) -> Mapping[str, object]:
        return report_values(saved)

    def _describe(self, name: str) -> dict[tuple[str, str], Input]:
        """By experiment and stage, also for the experiments that this one fuses."""
        experiment = self._config.classification(name)
        training_ids = [self.dataset.ids[index] for index in self.dataset.indices("train")]
        inputs = {}
        for each in experiment.inputs:
            if each in self._config.stages:
                stream = self._features[each]
                encoder = experiment.encoder_of(each)
                inputs[name, each] = describe(stream, training_ids, encoder, experiment.steps, self.dataset.parts)
            else:
                inputs |= self._describe(each)
        return inputs

    def _check_validation(self) -> None:
        validation = self.dataset.indices("validation")
        if not len(validation):
            return
        for model in self._models:
            needs_validation = model.is_linear or model in self._validated
            if needs_validation and not self.dataset.has_any(model.used_inputs)[validation].any():
                raise UserError(
                    f"{self.name}: no validation sample has {model.inputs[0].name}, so nothing can be chosen for it. "
                    "Add some, or label them as training samples, and folds of those are used."
                )

    def _held_out_fits(self, model: Model, seed: int) -> list[ClassifierFit]:
        fit = self._fit(model, seed)
        return fit.held_out_fits if model in self._validated else [fit]

    def _held_logits(self, model: Model, seed: int) -> np.ndarray:
        """(samples, classes). Each sample is held out by one fit at most, and is NaN in the others."""
        return np.fmax.reduce([self._tensors(fit)["held_out"] for fit in self._held_out_fits(model, seed)])

    def _score_seed(self, method: Method, seed: int) -> SeedScores:
        dataset = self.dataset
        test = dataset.indices("test")
        logits = np.stack([self._tensors(self._fit(model, seed))["logits"][test] for model in method.models])
        held_logits = np.stack([self._held_logits(model, seed) for model in method.models])
        is_held = ~np.isnan(held_logits[..., 0])
        held = dataset.balanced(np.flatnonzero(is_held.any(axis=0)))
        held_targets = dataset.targets[held]

        fused = fuse(method.rule, logits, held_logits[:, held], held_targets, seed)
        figures = percentages(fused.probabilities, dataset.targets[test])
        for name, values in fused.extras.items():
            figures[name] = 100 * values.mean()
        if is_held.any(axis=1).all():
            probabilities = cross_validated(method.rule, held_logits[:, held], held_targets, dataset.groups[held], seed)
            judged = percentages(probabilities, held_targets)
            # Samples that lack all of this method's streams count against it, as they do in the test.
            inputs: list[Input] = []
            for model in method.models:
                inputs += model.used_inputs
            share = dataset.has_any(inputs)[dataset.splits != "test"].mean()
            figures["validation"] = share * judged.get("mean_average_precision", judged["accuracy"])
        figures["seconds"] = self._seconds(method, seed)
        return SeedScores(figures, {"probabilities": fused.probabilities.astype(np.float32), **fused.extras})

    def _seconds(self, method: Method, seed: int) -> float:
        """Of all the fits that the method needs."""
        fits = []
        for model in method.models:
            fit = self._fit(model, seed)
            fits += [fit, *fit.parents]
            if method.needs_held_out:
                fits += self._held_out_fits(model, seed)
        seconds = {fit.digest: float(self._tensors(fit)["seconds"]) for fit in fits}
        return sum(seconds.values())

    def _mean_figures(self, method: Method, by_seed: list[SeedScores]) -> Figures:
        figures = {}
        for name in by_seed[0].figures:
            figures[name] = round(float(np.mean([each.figures[name] for each in by_seed])), 2)
        figures["accuracy_spread"] = round(float(np.std([each.figures["accuracy"] for each in by_seed])), 2)
        last_fits = [self._fit(model, self._seeds[-1]) for model in method.models]
        figures["parameters"] = sum(int(self._tensors(fit)["parameters"]) for fit in last_fits)
        return cast(Figures, figures)

    def _result(self, streams: dict[str, Figures], fusions: dict[str, Figures]) -> ClassificationResult:
        candidates = [*fusions.items(), *streams.items()]
        if self._is_auto:
            method, figures = max(candidates, key=lambda candidate: candidate[1]["validation"])
        else:
            method, figures = candidates[0]
        return {
            **figures,
            "method": method,
            "streams": streams,
            "fusions": fusions,
            "samples": {split: len(self.dataset.indices(split)) for split in ("train", "validation", "test")},
            "missing": self.dataset.missing,
            "notes": self.dataset.notes,
        }

    def _record(self, result: ClassificationResult) -> ClassifierRecord:
        methods = {}
        curves = {}
        for name, method in (self._alone | self._fusions).items():
            places = [self._models.index(model) for model in method.models]
            methods[name] = SavedMethod(rule=method.rule, models=places)
            if method.rule is None:
                (model,) = method.models
                losses = [self._tensors(self._fit(model, seed))["curve"].tolist() for seed in self._seeds]
                curves[name] = Curve(is_linear=model.is_linear, losses=losses)
        return ClassifierRecord(
            experiment=self._settings.model_dump(),
            seeds=self._seeds,
            classes=self.dataset.classes,
            result=result,
            curves=curves,
            models=self._models,
            methods=methods,
        )

    def _saved_tensors(self) -> dict[str, np.ndarray]:
        """The weights, and what a learned rule is fitted on again when it predicts."""
        known = self.dataset.balanced(np.flatnonzero(self.dataset.splits != "test"))
        tensors = {"targets": self.dataset.targets[known]}
        for seed in self._seeds:
            for place, model in enumerate(self._models):
                for name, tensor in self._tensors(self._fit(model, seed)).items():
                    if name.startswith("model."):
                        tensors[f"{seed}.{place}.{name}"] = tensor
                tensors[f"{seed}.{place}.held_out"] = self._held_logits(model, seed)[known]
        return tensors
