"""A localisation experiment: what it must fit, and what it finds in the test videos."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

from reelmill.config import Config
from reelmill.config.schema import Localization
from reelmill.evaluation.mean_ap import evaluate
from reelmill.evaluation.segments import as_results
from reelmill.labels.entry import Entry
from reelmill.store.layout import Store
from reelmill.train.data.building import build_dataset
from reelmill.train.localize.describing import describe_localizer
from reelmill.train.localize.mistakes import worst_mistakes
from reelmill.train.localize.record import Link, LocalizerRecord
from reelmill.train.localize.report import report_values
from reelmill.train.localize.scoring import Tested, has_segments, score_seeds
from reelmill.train.localize.spec import LocalizerFit
from reelmill.train.localize.supervision import check_supervision, training_actions
from reelmill.train.results import LocalizationResult, PredictedSegments, Wanted
from reelmill.train.saved.folder import SavedExperiment, Trained
from reelmill.train.saved.new_samples import NewFiles
from reelmill.train.saved.records import Curve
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
        self.dataset, labels = build_dataset(features, settings, self._streams)
        self._truth = labels.test
        self._test_ids = [self.dataset.ids[index] for index in self.dataset.indices("test")]
        # Labels that cannot be scored are refused now, and not after the training.
        if has_segments(self._truth):
            evaluate([], self._truth, settings.protocol)
        check_supervision(name, settings.supervision, self.dataset, labels.train)
        self._design = describe_localizer(name, settings, self.dataset, self._streams, config.folder)
        self._fits = []
        for seed in range(settings.seeds):
            actions = training_actions(settings.supervision, self.dataset, labels.train, seed)
            self._fits.append(LocalizerFit(self._design, self.dataset, seed, actions))
        self.folder = self._store.models / f"{name}-{self._digest()[:10]}"

    def fits(self) -> list[LocalizerFit]:
        return self._fits

    def score(self) -> Trained:
        states = [load_file(self._store.fit(fit.digest)) for fit in self._fits]
        by_seed = self._test(states)
        truth = self._timed_truth()
        curve = Curve(is_linear=False, losses=[state["curve"].tolist() for state in states])
        record = LocalizerRecord(
            experiment=self._settings.model_dump(),
            seeds=list(range(self._settings.seeds)),
            classes=self.dataset.classes,
            result=self._result(states, by_seed, truth),
            curves={self._settings.model: curve},
            design=self._design,
            co_occurrence=self._co_occurrence(),
            mistakes=worst_mistakes(by_seed[0].segments, truth if has_segments(truth) else []),
            threshold=round(float(np.mean([state["threshold"] for state in states])), 2),
        )
        weights: dict[str, np.ndarray] = {}
        files = {}
        arrays = {}
        for seed, state in enumerate(states):
            weights |= {f"{seed}.{name}": tensor for name, tensor in state.items() if name.startswith("model.")}
            files[f"predictions-{seed}.json"] = as_results(self._test_ids, by_seed[seed].segments)
            arrays[f"rows-{seed}.npz"] = {video: curves.rows for video, curves in by_seed[seed].curves.items()}
        return Trained(record, weights, arrays, files)

    @staticmethod
    def predict(saved: SavedExperiment, files: NewFiles, wanted: Wanted) -> PredictedSegments:
        from reelmill.train.localize.predicting import predict_segments

        return predict_segments(saved, files, wanted)

    @staticmethod
    def report(saved: SavedExperiment) -> Mapping[str, object]:
        return report_values(saved)

    def _digest(self) -> str:
        truth = [(entry.video, entry.label, entry.segment) for entry in self._truth]
        fits = [fit.digest for fit in self._fits]
        return json_digest([self._settings.identity(), fits, truth, self.dataset.notes])

    def _test(self, states: list[dict[str, np.ndarray]]) -> list[Tested]:
        """With each seed's model."""
        import torch

        from reelmill.train.localize.finding import build_localizer, find_actions
        from reelmill.train.localize.sequences import Videos

        localizers = []
        for state in states:
            tensors = {name: torch.from_numpy(array) for name, array in state.items()}
            localizers.append(build_localizer(self._design, tensors))
        videos = Videos(self._streams, self._design, self._test_ids)
        by_seed = [Tested([], {}) for _ in states]
        # The caller's limit misses torch if that was loaded only now.
        with threadpool_limits(1):
            for index, sample_id in enumerate(self._test_ids):
                video = videos[index]
                for tested, localizer in zip(by_seed, localizers, strict=True):
                    found = find_actions([localizer], video)
                    tested.segments.extend(found.as_segments(sample_id, self.dataset.classes))
                    tested.curves[sample_id] = found.curves
        return by_seed

    def _result(
        self, states: list[dict[str, np.ndarray]], by_seed: list[Tested], truth: list[Entry]
    ) -> LocalizationResult:
        figures, notes = score_seeds(by_seed, truth, self.dataset.classes, self._settings.protocol)
        return {
            "model": self._settings.model,
            "supervision": self._settings.supervision,
            **figures,
            "parameters": int(states[0]["parameters"]),
            "seconds": round(float(np.mean([float(state["seconds"]) for state in states])), 1),
            "samples": {split: len(self.dataset.indices(split)) for split in ("train", "test")},
            "missing": self.dataset.missing,
            "notes": self.dataset.notes + notes,
        }

    def _co_occurrence(self) -> list[Link]:
        import torch

        from reelmill.train.localize.rpn import co_occurrence

        targets = self.dataset.targets[self.dataset.indices("train")]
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
