"""A classification experiment: what it must fit, and the table that comes of it."""

from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load_file

from reelmill.config import Config
from reelmill.store.layout import Store
from reelmill.train.classify.comparison import Comparison
from reelmill.train.classify.designing import designs_by_dataset
from reelmill.train.classify.figures import Scorer, Tested
from reelmill.train.classify.fits import ClassifierFit
from reelmill.train.classify.methods import Method
from reelmill.train.classify.record import ClassifierRecord, SavedMethod
from reelmill.train.classify.report import report_values
from reelmill.train.classify.trials import trials_of
from reelmill.train.classify.verdict import verdict
from reelmill.train.data.building import build_study
from reelmill.train.results import ClassificationResult, Figures
from reelmill.train.saved.folder import SCORES, SavedExperiment, Trained
from reelmill.train.saved.records import Curve
from reelmill.train.task import Predictor
from reelmill.utils.files import json_digest
from reelmill.workspace.reader import Features

AUTO = "auto"


class ClassificationTask:
    def __init__(self, config: Config, features: Features, name: str) -> None:
        self.name = name
        self._settings = config.classification(name)
        self._store = Store(config.store)
        self._seeds = list(range(self._settings.seeds))
        self._is_auto = self._settings.fusions == [AUTO]
        self.study, _ = build_study(features, self._settings, [features[stage] for stage in config.stages_of(name)])
        self._comparisons = {}
        for dataset, designs in designs_by_dataset(features, name, self.study).items():
            self._comparisons[dataset] = Comparison(dataset, designs, self._seeds, self._is_auto, self._store)
            self._comparisons[dataset].check_validation(name)
        self._tested = [self._comparisons[dataset] for dataset in self.study.tested]
        self._final = self._comparisons[self.study.final]
        self.folder = self._store.models / f"{name}-{self._digest()[:10]}"

    def trial_fits(self) -> list[ClassifierFit]:
        return [fit for comparison in self._comparisons.values() for fit in comparison.trial_fits()]

    def fits(self) -> list[ClassifierFit]:
        return [fit for comparison in self._comparisons.values() for fit in comparison.fits()]

    def score(self) -> Trained:
        tested = {name: self._test(name) for name in self._final.methods}
        if self._is_auto:
            tested[AUTO] = self._test(AUTO)
        record = self._record(self._result(tested))
        return Trained(record, self._saved_tensors(), {SCORES: self._saved_scores(tested)})

    @staticmethod
    def predictor(saved: SavedExperiment) -> Predictor:
        from reelmill.train.classify.predicting import ClassPredictor

        return ClassPredictor(saved)

    @staticmethod
    def report(saved: SavedExperiment) -> Mapping[str, object]:
        return report_values(saved)

    def _digest(self) -> str:
        fits = [each.fit(model, 0).digest for each in self._comparisons.values() for model in each.all_models()]
        whole = self.study.final
        labels = [whole.targets.tolist(), whole.groups.tolist(), whole.group_names]
        return json_digest([self._settings.identity(), fits, labels, self.study.missing, self.study.notes])

    def _method(self, comparison: Comparison, name: str) -> Method:
        """Each fold makes its own choice."""
        return comparison.methods[comparison.best_method if self._is_auto and name == AUTO else name]

    def _test(self, name: str) -> Tested:
        probabilities = []
        extras = []
        for seed in self._seeds:
            by_fold = [each.test(self._method(each, name), seed) for each in self._tested]
            probabilities.append(np.concatenate([fused.probabilities for fused in by_fold]))
            extra_names = () if name == AUTO else by_fold[0].extras
            extras.append({key: np.concatenate([fused.extras[key] for fused in by_fold]) for key in extra_names})
        by_name = {key: np.stack([each[key] for each in extras]) for key in extras[0]}
        return Tested(np.stack(probabilities).astype(np.float32), by_name)

    def _figures(self, scorer: Scorer, name: str, tested: Tested) -> Figures:
        figures = scorer.figures(tested)
        methods = [(each, self._method(each, name)) for each in self._tested]
        if all(each.has_validation(method) for each, method in methods):
            score, loss = np.mean([each.validation(method) for each, method in methods], axis=0).tolist()
            figures["validation"] = round(score, 2)
            figures["validation_loss"] = round(loss, 3)
        final = self._final
        method = self._method(final, name)
        figures["seconds"] = round(float(np.mean([final.seconds(method, seed) for seed in self._seeds])), 2)
        figures["parameters"] = sum(int(final.tensor(model, 0, "parameters")) for model in method.models)
        return figures

    def _result(self, tested: dict[str, Tested]) -> ClassificationResult:
        scorer = Scorer(self.study)
        figures = {name: self._figures(scorer, name, each) for name, each in tested.items()}
        streams = {name: figures[name] for name in self._settings.inputs}
        fusions = {name: each for name, each in figures.items() if name not in streams}
        best_stream = max(streams, key=lambda name: streams[name]["accuracy"])
        for name, each in fusions.items():
            each["gain"], each["p_value"] = scorer.compare(tested[name], tested[best_stream])
        baseline = scorer.figures(scorer.baseline())
        reported = AUTO if self._is_auto else next(iter(fusions or streams))
        result: ClassificationResult = {
            **figures[reported],
            "method": self._final.best_method if self._is_auto else reported,
            "verdict": verdict(reported, figures[reported], baseline["accuracy"], best_stream, scorer.groups),
            "baseline": baseline["accuracy"],
            "baseline_figures": baseline,
            "best_stream": best_stream,
            "streams": streams,
            "fusions": fusions,
            "testing": self.study.describe(),
            "samples": self.study.sizes(),
            "missing": self.study.missing,
            "notes": self.study.notes,
        }
        if self._is_auto and len(self._tested) > 1:
            result["method_by_fold"] = {each.dataset.name: each.best_method for each in self._tested}
        if self._settings.search:
            result["trials"] = trials_of(self._settings, self._final)
            result["trials"] += [
                trial for each in self._tested if each is not self._final for trial in trials_of(self._settings, each)
            ]
        return result

    def _record(self, result: ClassificationResult) -> ClassifierRecord:
        final = self._final
        methods = {}
        curves = {}
        for name, method in final.methods.items():
            places = list(map(final.models.index, method.models))
            methods[name] = SavedMethod(rule=method.rule, models=places, voters=method.voters)
            if method.has_own_model and not method.models[0].is_zero_shot:
                model = method.models[0]
                losses = [final.tensor(model, seed, "curve").tolist() for seed in self._seeds]
                curves[name] = Curve(is_linear=model.is_linear, losses=losses)
        if self._is_auto:
            methods[AUTO] = methods[final.best_method]
        dataset = self.study.final
        lengths = [end - start for start, end in dataset.parts.values()]
        return ClassifierRecord(
            experiment=self._settings.model_dump(),
            seeds=self._seeds,
            classes=dataset.classes,
            result=result,
            curves=curves,
            models=final.models,
            methods=methods,
            segment_seconds=round(float(np.median(lengths)), 2) if dataset.ids != dataset.videos else None,
        )

    def _saved_scores(self, tested: dict[str, Tested]) -> dict[str, np.ndarray]:
        study = self.study
        whole = study.final
        group_names = [whole.group_names[group] for group in whole.groups[study.tests]]
        spans = np.array([whole.spans[index] or (0, 0) for index in study.tests])
        scores = {
            "ids": np.array(whole.ids)[study.tests],
            "videos": np.array(whole.videos)[study.tests],
            "span_milliseconds": (1000 * spans).round().astype(int),
            "groups": np.array(group_names),
            "folds": np.array([dataset.name for dataset in study.tested])[study.test_folds],
            "classes": np.array(whole.classes),
            "targets": whole.targets[study.tests],
        }
        for name, (probabilities, extras) in tested.items():
            kind = "streams" if name in self._settings.inputs else "fusions"
            for title, array in {"probabilities": probabilities, **extras}.items():
                scores[f"{kind}/{name}/{title}"] = array
        return scores

    def _saved_tensors(self) -> dict[str, np.ndarray]:
        """The weights, and what a learned rule is fitted on again when it predicts."""
        final = self._final
        known = final.dataset.balanced(np.flatnonzero(final.dataset.is_seen))
        tensors = {"targets": final.dataset.targets[known]}
        for seed in self._seeds:
            for place, model in enumerate(final.models):
                for name, tensor in load_file(self._store.fit_file(final.fit(model, seed).digest)).items():
                    if name.startswith("model."):
                        tensors[f"{seed}.{place}.{name}"] = tensor
                tensors[f"{seed}.{place}.held_out"] = final.held_logits(model, seed)[known]
        return tensors
