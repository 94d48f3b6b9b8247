"""A localisation experiment: what it must fit, and what it finds in the test videos."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

from reelmill.config import Config
from reelmill.config.schema import Localization
from reelmill.evaluation.mean_ap import evaluate
from reelmill.evaluation.segments import as_results
from reelmill.labels.entry import Entry
from reelmill.store.layout import Store
from reelmill.train.data.building import build_study
from reelmill.train.data.dataset import Dataset
from reelmill.train.localize.describing import describe_localizer
from reelmill.train.localize.mistakes import worst_mistakes
from reelmill.train.localize.record import Link, LocalizerRecord
from reelmill.train.localize.report import report_values
from reelmill.train.localize.scoring import Scorer, Tested, has_segments, verdict
from reelmill.train.localize.spec import LocalizerFit
from reelmill.train.localize.supervision import check_supervision, training_actions
from reelmill.train.results import LocalizationResult
from reelmill.train.saved.folder import SavedExperiment, Trained
from reelmill.train.saved.records import Curve
from reelmill.train.task import Predictor
from reelmill.utils.files import json_digest
from reelmill.workspace.reader import Features


class LocalizationTask:
    def __init__(self, config: Config, features: Features, name: str) -> None:
        settings = config.experiments[name]
        assert isinstance(settings, Localization)
        self.name = name
        self._settings = settings
        self._store = Store(config.store)
        self._streams = [features[stage] for stage in settings.inputs]
        self.study, labels = build_study(features, settings, self._streams)
        self._truth = labels.test
        # Labels that cannot be scored are refused now, and not after the training.
        if has_segments(self._truth):
            evaluate([], self._truth, settings.protocol)
        self._fits = {dataset: self._fits_on(dataset, labels.own, config.folder) for dataset in self.study.datasets}
        self.folder = self._store.models / f"{name}-{self._digest()[:10]}"

    def trial_fits(self) -> list[LocalizerFit]:
        return []

    def fits(self) -> list[LocalizerFit]:
        return [fit for by_seed in self._fits.values() for fit in by_seed]

    def score(self) -> Trained:
        final = self._fits[self.study.final]
        states = [load_file(self._store.fit_file(fit.digest)) for fit in final]
        by_seed = [Tested([], {}) for _ in states]
        for dataset in self.study.tested:
            self._test(dataset, by_seed)
        truth = self._timed_truth()
        curve = Curve(is_linear=False, losses=[state["curve"].tolist() for state in states])
        record = LocalizerRecord(
            experiment=self._settings.model_dump(),
            seeds=list(range(self._settings.seeds)),
            classes=self.study.final.classes,
            result=self._result(states, by_seed, truth),
            curves={self._settings.model: curve},
            design=final[0].design,
            co_occurrence=self._co_occurrence(),
            mistakes=worst_mistakes(by_seed[0].segments, truth if has_segments(truth) else []),
            threshold=round(float(np.mean([state["threshold"] for state in states])), 2),
        )
        weights: dict[str, np.ndarray] = {}
        files = {}
        arrays = {}
        for seed, (state, tested) in enumerate(zip(states, by_seed, strict=True)):
            weights |= {f"{seed}.{name}": tensor for name, tensor in state.items() if name.startswith("model.")}
            files[f"predictions-{seed}.json"] = as_results(list(tested.curves), tested.segments)
            arrays[f"rows-{seed}.npz"] = {video: curves.rows for video, curves in tested.curves.items()}
        return Trained(record, weights, arrays, files)

    @staticmethod
    def predictor(saved: SavedExperiment) -> Predictor:
        from reelmill.train.localize.predicting import SegmentPredictor

        return SegmentPredictor(saved)

    @staticmethod
    def report(saved: SavedExperiment) -> Mapping[str, object]:
        return report_values(saved)

    def _fits_on(self, dataset: Dataset, entries: list[Entry], config_folder: Path) -> list[LocalizerFit]:
        """One for each seed."""
        settings = self._settings
        training_ids = {dataset.ids[index] for index in dataset.indices("train")}
        labels = [entry for entry in entries if entry.video in training_ids]
        # A fold's notes would say the same of fewer samples.
        notes = self.study.notes if dataset is self.study.final else []
        check_supervision(self.name, settings.supervision, dataset, labels, notes)
        design = describe_localizer(self.name, settings, dataset, self._streams, config_folder)
        fits = []
        for seed in range(settings.seeds):
            actions = training_actions(settings.supervision, dataset, labels, seed)
            fits.append(LocalizerFit(design, dataset, seed, actions))
        return fits

    def _digest(self) -> str:
        truth = [(entry.video, entry.label, entry.segment) for entry in self._truth]
        fits = [fit.digest for fit in self.fits()]
        groups = [self.study.final.groups.tolist(), self.study.final.group_names]
        return json_digest([self._settings.identity(), fits, truth, groups, self.study.notes])

    def _test(self, dataset: Dataset, by_seed: list[Tested]) -> None:
        """Add what each seed's model finds in the dataset's test videos."""
        from safetensors.torch import load_file

        from reelmill.train.localize.finding import build_localizer, find_actions
        from reelmill.train.localize.sequences import Videos

        fits = self._fits[dataset]
        localizers = [build_localizer(fit.design, load_file(self._store.fit_file(fit.digest))) for fit in fits]
        videos = Videos(self._streams, fits[0].design, dataset.ids)
        # The caller's limit misses torch if that was loaded only now.
        with threadpool_limits(1):
            for index in dataset.indices("test").tolist():
                video = videos[index]
                for tested, localizer in zip(by_seed, localizers, strict=True):
                    found = find_actions([localizer], video)
                    tested.segments.extend(found.as_segments(dataset.ids[index], dataset.classes))
                    tested.curves[dataset.ids[index]] = found.curves

    def _result(
        self, states: list[dict[str, np.ndarray]], by_seed: list[Tested], truth: list[Entry]
    ) -> LocalizationResult:
        scorer = Scorer(self.study, truth, self._settings.protocol)
        figures, notes = scorer.figures(by_seed)
        baseline = scorer.baseline(by_seed[0])
        sizes = self.study.sizes()
        return {
            "model": self._settings.model,
            "supervision": self._settings.supervision,
            **figures,
            "verdict": verdict(self._settings.model, figures, baseline),
            "baseline_figures": baseline,
            "parameters": int(states[0]["parameters"]),
            "seconds": round(float(np.mean([float(state["seconds"]) for state in states])), 1),
            "testing": self.study.describe(),
            "samples": {split: sizes[split] for split in ("train", "test")},
            "missing": self.study.missing,
            "notes": self.study.notes + notes,
        }

    def _co_occurrence(self) -> list[Link]:
        import torch

        from reelmill.train.localize.rpn import co_occurrence

        targets = self.study.final.targets[self.study.final.indices("train")]
        shares = co_occurrence(torch.tensor(targets).float())
        pairs = shares.nonzero().tolist()
        return [Link(first, second, round(float(shares[first, second]), 3)) for first, second in pairs]

    def _timed_truth(self) -> list[Entry]:
        """A test video without features stays in the truth, and its actions count as missed."""
        stream = self._streams[0]
        videos = {entry.video for entry in self._truth if not entry.duration_seconds} & set(stream)
        durations = {video: stream[video].provenance["source"].get("duration_seconds") for video in videos}
        return [
            replace(entry, duration_seconds=entry.duration_seconds or durations.get(entry.video))
            for entry in self._truth
        ]
