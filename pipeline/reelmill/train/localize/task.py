"""A localisation experiment: what it must fit, and its mAP."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

from reelmill.config import Config
from reelmill.config.schema import Localization
from reelmill.errors import UserError, listing
from reelmill.evaluation.mean_ap import MapScores, evaluate
from reelmill.evaluation.segments import Segment, as_results
from reelmill.labels.entry import Entry
from reelmill.store.layout import Store
from reelmill.train.data.building import build_dataset
from reelmill.train.data.inputs import INSPECTED_SAMPLES, describe
from reelmill.train.localize.mistakes import worst_mistakes
from reelmill.train.localize.proposals import MIN_PROPOSAL_LIMIT, proposal_limit
from reelmill.train.localize.record import Link, LocalizerRecord
from reelmill.train.localize.report import report_values
from reelmill.train.localize.spec import LocalizerFit, LocalizerSpec
from reelmill.train.results import LocalizationResult, PredictedSegments
from reelmill.train.saved.folder import SavedExperiment, Trained
from reelmill.train.saved.new_samples import NewFiles
from reelmill.train.saved.records import Curve
from reelmill.utils.files import json_digest
from reelmill.workspace.reader import Features, StageStreams

# Faster streams are averaged down to this.
MAX_ROWS_A_SECOND = 10.0
LONG_QUANTILE = 0.9


class LocalizationTask:
    def __init__(self, config: Config, features: Features, name: str) -> None:
        settings = config.experiments[name]
        assert isinstance(settings, Localization)
        self.name = name
        self._settings = settings
        self._store = Store(config.store)
        self._streams = [features[stage] for stage in settings.inputs]
        self.dataset, self._truth = build_dataset(features, settings, self._streams)
        self._test_ids = [self.dataset.ids[index] for index in self.dataset.indices("test")]
        # Labels that cannot be scored are refused now, and not after the training.
        if any(entry.segment for entry in self._truth):
            evaluate([], self._truth, settings.protocol)
        self._design = self._describe(config.folder)
        self._fits = []
        for seed in range(settings.seeds):
            self._fits.append(LocalizerFit(self._design, self.dataset, seed).as_stored(self._store))
        self.folder = self._store.models / f"{name}-{self._digest()[:10]}"

    def fits(self) -> list[LocalizerFit]:
        return self._fits

    def score(self) -> Trained:
        states = [load_file(self._store.fit(fit.digest)) for fit in self._fits]
        by_seed = self._find_segments(states)
        truth = self._timed_truth()
        scores = []
        if any(entry.segment for entry in truth):
            scores = [evaluate(segments, truth, self._settings.protocol) for segments in by_seed]
        curve = Curve(is_linear=False, losses=[state["curve"].tolist() for state in states])
        record = LocalizerRecord(
            experiment=self._settings.model_dump(),
            seeds=list(range(self._settings.seeds)),
            classes=self.dataset.classes,
            result=self._result(states, scores),
            curves={self._settings.model: curve},
            design=self._design,
            co_occurrence=self._co_occurrence(),
            mistakes=worst_mistakes(by_seed[0], truth),
        )
        weights: dict[str, np.ndarray] = {}
        files = {}
        for seed, state in enumerate(states):
            weights |= {f"{seed}.{name}": tensor for name, tensor in state.items() if name.startswith("model.")}
            files[f"predictions-{seed}.json"] = as_results(self._test_ids, by_seed[seed])
        return Trained(record, weights, files=files)

    @staticmethod
    def predict(saved: SavedExperiment, files: NewFiles, method: str | None) -> PredictedSegments:
        from reelmill.train.localize.predicting import predict_segments

        return predict_segments(saved, files, method)

    @staticmethod
    def report(saved: SavedExperiment) -> Mapping[str, object]:
        return report_values(saved)

    def _describe(self, config_folder: Path) -> LocalizerSpec:
        train = self.dataset.indices("train")
        self._check_teachable(self.dataset.targets[train])
        ids = [self.dataset.ids[index] for index in train]
        inputs = tuple(replace(describe(stream, ids), steps=1) for stream in self._streams)
        if maps := [spec.name for spec in inputs if spec.form == "heatmaps"]:
            raise UserError(
                f"{self.name}: a localiser cannot take the heatmaps {listing(maps)}. Give it their keypoints."
            )
        starts = [_start_seconds(stream, ids) for stream in self._streams]
        rows_a_second = min(max(map(_rows_a_second, starts)), MAX_ROWS_A_SECOND)
        if not rows_a_second:
            raise UserError(
                f"{self.name}: its inputs have one row a sample, so no time to search. Give `arrays` a `rate`."
            )
        last_starts = []
        for stream in starts:
            for sample in stream:
                last_starts.append(sample[-1])
        label_features = None
        if self._settings.label_features:
            label_features = _label_features(config_folder / self._settings.label_features, self.dataset.classes)
        return LocalizerSpec(
            inputs=inputs,
            rows_a_second=rows_a_second,
            long_rows=1 + round(rows_a_second * np.quantile(last_starts, LONG_QUANTILE)),
            classes=len(self.dataset.classes),
            has_background_videos=bool(self.dataset.targets[train].sum(axis=1).min() == 0),
            settings=self._settings.for_model(),
            label_features=label_features,
        )

    def _check_teachable(self, targets: np.ndarray) -> None:
        """A localiser learns a class from how the videos that have it differ from those that lack it."""
        everywhere = [self.dataset.classes[index] for index in np.flatnonzero(targets.all(axis=0))]
        if everywhere:
            raise UserError(
                f"{self.name}: every training video has {listing(everywhere)}, so the labels cannot show where that "
                "happens. Add videos without it, or cut the recordings into shorter ones."
            )

    def _digest(self) -> str:
        truth = [(entry.video, entry.label, entry.segment) for entry in self._truth]
        fits = [fit.digest for fit in self._fits]
        contents: list[object] = [self._settings.identity(), fits, truth, self.dataset.notes]
        # Scores that were saved under a lower limit of proposals do not count.
        seconds = max(stream.duration_seconds(each) or 0 for stream in self._streams for each in self._test_ids)
        most_proposals = proposal_limit(round(seconds * self._design.rows_a_second))
        if most_proposals > MIN_PROPOSAL_LIMIT:
            contents.append(most_proposals)
        return json_digest(contents)

    def _find_segments(self, states: list[dict[str, np.ndarray]]) -> list[list[Segment]]:
        """In the test videos, with each seed's model."""
        import torch

        from reelmill.train.localize.fitting import as_segments, build_localizer, find_segments
        from reelmill.train.localize.sequences import Videos

        localizers = []
        for state in states:
            tensors = {name: torch.from_numpy(array) for name, array in state.items()}
            localizers.append(build_localizer(self._design, tensors))
        videos = Videos(self._streams, self._design, self._test_ids)
        by_seed: list[list[Segment]] = [[] for _ in states]
        # The caller's limit misses torch if that was loaded only now.
        with threadpool_limits(1):
            for index, sample_id in enumerate(self._test_ids):
                video = videos[index]
                for segments, localizer in zip(by_seed, localizers, strict=True):
                    segments += as_segments(sample_id, find_segments([localizer], video), self.dataset.classes)
        return by_seed

    def _result(self, states: list[dict[str, np.ndarray]], scores: list[MapScores]) -> LocalizationResult:
        notes = scores[0]["notes"] if scores else ["The test videos have no segments, so there is no mAP."]
        result: LocalizationResult = {
            "model": self._settings.model,
            "map": {},
            "map_average": None,
            "parameters": int(states[0]["parameters"]),
            "seconds": round(float(np.mean([float(state["seconds"]) for state in states])), 1),
            "samples": {split: len(self.dataset.indices(split)) for split in ("train", "test")},
            "missing": self.dataset.missing,
            "notes": self.dataset.notes + notes,
        }
        if scores:
            averages = [each["map_average"] for each in scores]
            result["map"] = _means([each["map"] for each in scores])
            result["map_average"] = round(float(np.mean(averages)), 2)
            result["map_spread"] = round(float(np.std(averages)), 2)
            result["ap_by_class"] = _means([each["ap_by_class"] for each in scores])
            result["protocol"] = scores[0]["protocol"]
        return result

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


def _means(by_seed: list[dict[str, float]]) -> dict[str, float]:
    means = {}
    for key in by_seed[0]:
        means[key] = round(float(np.mean([figures[key] for figures in by_seed])), 2)
    return means


def _start_seconds(stream: StageStreams, ids: list[str]) -> list[np.ndarray]:
    """Of a few of these samples."""
    finished = sorted(set(ids) & set(stream))
    return [stream[each].start_seconds for each in finished[:: len(finished) // INSPECTED_SAMPLES + 1]]


def _rows_a_second(starts: list[np.ndarray]) -> float:
    steps = np.concatenate(list(map(np.diff, starts)))
    return round(1 / float(np.median(steps)), 6) if len(steps) else 0.0


def _label_features(path: Path, classes: list[str]) -> list[list[float]]:
    try:
        with np.load(path, allow_pickle=False) as file:
            vectors = {name.casefold(): file[name] for name in file}
        return np.stack([vectors[name.casefold()].ravel() for name in classes]).astype(float).tolist()
    except KeyError as error:
        raise UserError(f"{path} has no vector for the class {error}. Add one.") from None
    except (OSError, ValueError, TypeError) as error:
        raise UserError(
            f"{path} should be an .npz file with one vector of the same length for each class ({error})."
        ) from None
