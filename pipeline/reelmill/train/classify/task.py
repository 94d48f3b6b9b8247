"""A classification experiment: what it must fit, and the table that comes of it."""

from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from reelmill.config import Config
from reelmill.errors import UserError
from reelmill.store.layout import Store
from reelmill.train.classify.fits import Fit
from reelmill.train.classify.methods import Method, Model, design, stages_of
from reelmill.train.classify.scoring import cross_validated, fuse, percentages
from reelmill.train.data.dataset import build_dataset
from reelmill.train.data.inputs import Input, describe
from reelmill.train.saved.folder import RECORD, save_experiment, saved_result
from reelmill.utils.files import json_digest
from reelmill.workspace.reader import Features


class ClassificationRun:
    def __init__(self, config: Config, features: Features, name: str) -> None:
        self.config, self.features, self.name = config, features, name
        self.settings, self.store = config.classification(name), Store(config.store)
        self.dataset, _ = build_dataset(features, self.settings, [features[stage] for stage in stages_of(config, name)])
        self.alone, self.fusions = design(config, name, self._describe(name))
        self.is_auto = self.settings.fusion == ["auto"]
        methods = [*self.alone.values(), *self.fusions.values()]
        self.models = list(dict.fromkeys(model for method in methods for model in method.models))
        # Folds triple a network's cost, so they are fitted only where something is learned or chosen from them.
        self._validated = {
            model for method in methods if method.needs_held_out or self.is_auto for model in method.models
        }
        self._check_validation()
        self.fit = cache(lambda model, seed: Fit(model, self.dataset, seed))
        self.tensors = cache(lambda fit: load_file(fit.path(self.store)))
        contents = [list(self.alone), self.settings.identity(), [fit.digest for fit in self._all_fits()]]
        digest = json_digest([*contents, self.dataset.targets.tolist(), self.dataset.missing, self.dataset.notes])
        self.folder = self.store.models / f"{name}-{digest[:10]}"

    def needed_fits(self) -> list[Fit]:
        return [] if (self.folder / RECORD).exists() else self._all_fits()

    def result(self) -> dict[str, Any]:
        """Scored and saved, unless that was done before."""
        if not (self.folder / RECORD).exists():
            scored = {
                kind: {name: self._score(m) for name, m in methods.items()} for kind, methods in self.kinds.items()
            }
            rows = [(kind, name) for kind in ("fusions", "streams") for name in scored[kind]]
            kind, best = max(rows, key=lambda row: scored[row[0]][row[1]][0]["validation"]) if self.is_auto else rows[0]
            result = {
                **scored[kind][best][0],
                "method": best,
                **{kind: {name: figures for name, (figures, _) in each.items()} for kind, each in scored.items()},
                "samples": {split: len(self.dataset.indices(split)) for split in ("train", "validation", "test")},
                "missing": self.dataset.missing,
                "notes": self.dataset.notes,
            }
            self._save(
                result,
                {f"{kind}/{name}/{key}": array for kind, name in rows for key, array in scored[kind][name][1].items()},
            )
        return saved_result(self.config, self.name, self.folder)

    @property
    def kinds(self) -> dict[str, dict[str, Method]]:
        return {"streams": self.alone, "fusions": self.fusions}

    def _check_validation(self) -> None:
        validation = self.dataset.indices("validation")
        for model in (model for model in self.models if model.is_linear or model in self._validated):
            if len(validation) and not self.dataset.has_any(model.used_inputs)[validation].any():
                raise UserError(
                    f"{self.name}: no validation sample has {model.inputs[0].name}, so nothing can be chosen for it. "
                    "Add some, or label them as training samples, and folds of those are used."
                )

    def _describe(self, name: str) -> dict[tuple[str, str], Input]:
        experiment, specs = self.config.classification(name), {}
        training_ids = [self.dataset.ids[index] for index in self.dataset.indices("train")]
        for each in experiment.inputs:
            if each in self.config.stages:
                specs[name, each] = describe(
                    self.features, each, training_ids, experiment.encoder_of(each), experiment.steps, self.dataset.parts
                )
            else:
                specs |= self._describe(each)
        return specs

    def _held_out_fits(self, model: Model, seed: int) -> list[Fit]:
        fit = self.fit(model, seed)
        return fit.held_out_fits if model in self._validated else [fit]

    def _all_fits(self) -> list[Fit]:
        pairs = [(model, seed) for seed in range(self.settings.seeds) for model in self.models]
        return [
            fit for pair in pairs for fit in (self.fit(*pair), *self.fit(*pair).parents, *self._held_out_fits(*pair))
        ]

    def _held_logits(self, model: Model, seed: int) -> np.ndarray:
        """(samples, classes). Each sample is held out by one fit at most, and is NaN in the others."""
        return np.fmax.reduce([self.tensors(fit)["held_out"] for fit in self._held_out_fits(model, seed)])

    def _score(self, method: Method) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its figures as means over the seeds, and its (seeds, test samples, ...) arrays."""
        dataset, test = self.dataset, self.dataset.indices("test")
        figures, arrays = [], []
        for seed in range(self.settings.seeds):
            own = [self.tensors(self.fit(model, seed)) for model in method.models]
            held_logits = np.stack([self._held_logits(model, seed) for model in method.models])
            held = dataset.balanced(np.flatnonzero(~np.isnan(held_logits[..., 0]).all(axis=0)))
            evidence = held_logits[:, held], dataset.targets[held]
            fused = fuse(method.rule, np.stack([each["logits"][test] for each in own]), *evidence, seed)
            figure = percentages(fused.probabilities, dataset.targets[test])
            figure |= {name: 100 * values.mean() for name, values in fused.extras.items()}
            if all(not np.isnan(each).all() for each in held_logits):
                judged = percentages(
                    cross_validated(method.rule, *evidence, dataset.groups[held], seed), dataset.targets[held]
                )
                # Samples that lack all of this method's streams count against it, as they do in the test.
                share = dataset.has_any([spec for m in method.models for spec in m.used_inputs])[
                    dataset.splits != "test"
                ].mean()
                figure["validation"] = share * judged.get("mean_average_precision", judged["accuracy"])
            fits = {f.digest: f for m in method.models for f in (self.fit(m, seed), *self.fit(m, seed).parents)}
            fits |= {f.digest: f for m in method.models if method.needs_held_out for f in self._held_out_fits(m, seed)}
            figure["seconds"] = sum(float(self.tensors(fit)["seconds"]) for fit in fits.values())
            figures.append(figure)
            arrays.append({"probabilities": fused.probabilities.astype(np.float32), **fused.extras})
        means = {name: round(float(np.mean([each[name] for each in figures])), 2) for name in figures[0]}
        spread = round(float(np.std([each["accuracy"] for each in figures])), 2)
        summary = means | {"accuracy_spread": spread, "parameters": sum(int(each["parameters"]) for each in own)}
        return summary, {name: np.stack([each[name] for each in arrays]) for name in arrays[0]}

    def _save(self, result: dict[str, Any], scores: dict[str, np.ndarray]) -> None:
        dataset, test = self.dataset, self.dataset.indices("test")
        known = dataset.balanced(np.flatnonzero(dataset.splits != "test"))
        tensors = {"targets": dataset.targets[known]}
        for seed in range(self.settings.seeds):
            for index, model in enumerate(self.models):
                state = self.tensors(self.fit(model, seed))
                tensors |= {f"{seed}.{index}.{name}": t for name, t in state.items() if name.startswith("model.")}
                tensors[f"{seed}.{index}.held_out"] = self._held_logits(model, seed)[known]
        record = {
            "experiment": self.settings.model_dump(),
            "seeds": list(range(self.settings.seeds)),
            "classes": dataset.classes,
            "models": [asdict(model) for model in self.models],
            "methods": {
                name: {"rule": method.rule, "models": [self.models.index(model) for model in method.models]}
                for name, method in (self.alone | self.fusions).items()
            },
            "result": result,
            "curves": {
                name: {
                    "is_linear": method.models[0].is_linear,
                    "losses": [
                        self.tensors(self.fit(method.models[0], seed))["curve"].tolist()
                        for seed in range(self.settings.seeds)
                    ],
                }
                for name, method in (self.alone | self.fusions).items()
                if method.rule is None
            },
        }
        about = {
            "ids": np.array(dataset.ids)[test],
            "classes": np.array(dataset.classes),
            "targets": dataset.targets[test],
        }
        save_experiment(self.config, self.name, self.folder, record, tensors, about | scores)
