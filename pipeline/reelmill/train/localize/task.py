"""A localisation experiment: what it must fit, and its mAP."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from reelmill.config import Config
from reelmill.config.schema import Localization
from reelmill.errors import UserError, listing
from reelmill.evaluation.mean_ap import evaluate
from reelmill.evaluation.segments import Segment, as_results
from reelmill.labels.entry import Entry
from reelmill.store.layout import Store
from reelmill.train.data.dataset import build_dataset
from reelmill.train.data.inputs import INSPECTED_SAMPLES, describe
from reelmill.train.localize.mistakes import worst_mistakes
from reelmill.train.localize.proposals import MIN_PROPOSAL_LIMIT, proposal_limit
from reelmill.train.localize.spec import LocalizerFit, LocalizerSpec
from reelmill.train.saved.folder import RECORD, save_experiment, saved_result
from reelmill.utils.files import json_digest, write_json
from reelmill.workspace.reader import Features, StageStreams

# Faster streams are averaged down to this.
MAX_ROWS_A_SECOND = 10.0
LONG_QUANTILE = 0.9


def as_segments(video: str, found: np.ndarray, classes: list[str]) -> list[Segment]:
    return [
        Segment(video, classes[int(label)], round(start, 3), round(end, 3), round(score, 5))
        for label, start, end, score in found.tolist()
    ]


class LocalizationRun:
    def __init__(self, config: Config, features: Features, name: str) -> None:
        settings = config.experiments[name]
        assert isinstance(settings, Localization)
        self.config, self.name, self.settings, self.store = config, name, settings, Store(config.store)
        self._streams = [features[stage] for stage in settings.inputs]
        self.dataset, self._truth = build_dataset(features, settings, self._streams)
        # Labels that cannot be scored are refused now, and not after the training.
        if any(entry.segment for entry in self._truth):
            evaluate([], self._truth, settings.protocol)
        train = self.dataset.indices("train")
        ids, targets = [self.dataset.ids[index] for index in train], self.dataset.targets[train]
        specs = tuple(replace(describe(features, name, ids), steps=1) for name in settings.inputs)
        if maps := [spec.name for spec in specs if spec.form == "heatmaps"]:
            raise UserError(f"{name}: a localiser cannot take the heatmaps {listing(maps)}. Give it their keypoints.")
        starts = [_start_seconds(stream, ids) for stream in self._streams]
        rows_a_second = min(max(map(_rows_a_second, starts)), MAX_ROWS_A_SECOND)
        self.design = LocalizerSpec(
            specs,
            rows_a_second,
            1 + round(rows_a_second * np.quantile([each[-1] for stream in starts for each in stream], LONG_QUANTILE)),
            len(self.dataset.classes),
            bool(targets.sum(axis=1).min() == 0),
            settings.for_model(),
            _label_features(config.folder / settings.label_features, self.dataset.classes)
            if settings.label_features
            else None,
        )
        if not self.design.rows_a_second:
            raise UserError(f"{name}: its inputs have one row a sample, so no time to search. Give `arrays` a `rate`.")
        self._fits = [
            LocalizerFit(self.design, self.dataset, seed).as_stored(self.store) for seed in range(settings.seeds)
        ]
        truth = [(entry.video, entry.label, entry.segment) for entry in self._truth]
        contents: list[Any] = [settings.identity(), [fit.digest for fit in self._fits], truth, self.dataset.notes]
        if (most := self._most_proposals()) > MIN_PROPOSAL_LIMIT:
            contents.append(most)
        self.folder = self.store.models / f"{name}-{json_digest(contents)[:10]}"

    def _most_proposals(self) -> int:
        """In the longest test video. Scores that were saved under a lower limit do not count."""
        ids = [self.dataset.ids[index] for index in self.dataset.indices("test")]
        seconds = max(stream.duration_seconds(each) or 0 for stream in self._streams for each in ids)
        return proposal_limit(round(seconds * self.design.rows_a_second))

    def needed_fits(self) -> list[LocalizerFit]:
        return [] if (self.folder / RECORD).exists() else self._fits

    def result(self) -> dict[str, Any]:
        if not (self.folder / RECORD).exists():
            self._score_and_save()
        return saved_result(self.config, self.name, self.folder)

    def _score_and_save(self) -> None:
        import torch
        from safetensors.torch import load_file

        from reelmill.train.localize.fitting import build_localizer, find_segments
        from reelmill.train.localize.rpn import co_occurrence
        from reelmill.train.localize.sequences import Videos

        dataset, ids = self.dataset, [self.dataset.ids[index] for index in self.dataset.indices("test")]
        saved, scores, truth = [load_file(fit.path(self.store)) for fit in self._fits], [], self._timed_truth()
        localizers, videos = (
            [build_localizer(self.design, state) for state in saved],
            Videos(self._streams, self.design, ids),
        )
        by_seed: list[list[Segment]] = [[] for _ in saved]
        with threadpool_limits(1):
            for name, video in zip(ids, map(videos.__getitem__, range(len(ids))), strict=True):
                for segments, localizer in zip(by_seed, localizers, strict=True):
                    segments += as_segments(name, find_segments([localizer], video), dataset.classes)
        for seed, segments in enumerate(by_seed):
            with self.store.writing():
                write_json(self.folder / f"predictions-{seed}.json", as_results(ids, segments), None)
            if any(entry.segment for entry in truth):
                scores.append(evaluate(segments, truth, self.settings.protocol))
        result = {
            **(_means(scores) if scores else {"map": {}, "map_average": None}),
            "model": self.settings.model,
            "parameters": int(saved[0]["parameters"]),
            "seconds": round(float(np.mean([float(tensors["seconds"]) for tensors in saved])), 1),
            "samples": {split: len(dataset.indices(split)) for split in ("train", "test")},
            "missing": dataset.missing,
            "notes": dataset.notes
            + (scores[0]["notes"] if scores else ["The test videos have no segments, so there is no mAP."]),
        }
        graph = co_occurrence(torch.tensor(dataset.targets[dataset.indices("train")]).float())
        record = {
            "experiment": self.settings.model_dump(),
            "seeds": list(range(self.settings.seeds)),
            "classes": dataset.classes,
            "design": self.design.to_json(),
            "result": result,
            "curves": {self.settings.model: {"is_linear": False, "losses": [t["curve"].tolist() for t in saved]}},
            "co_occurrence": [[i, j, round(float(graph[i, j]), 3)] for i, j in graph.nonzero().tolist()],
            "mistakes": worst_mistakes(by_seed[0], truth),
        }
        weights = {
            f"{seed}.{key}": t.numpy()
            for seed, each in enumerate(saved)
            for key, t in each.items()
            if key.startswith("model.")
        }
        save_experiment(self.config, self.name, self.folder, record, weights)

    def _timed_truth(self) -> list[Entry]:
        """A test video without features stays in the truth, and its actions count as missed."""
        stream = self._streams[0]
        videos = {entry.video for entry in self._truth if not entry.duration_seconds} & set(stream)
        durations = {video: stream[video].provenance["source"].get("duration_seconds") for video in videos}
        return [
            replace(entry, duration_seconds=entry.duration_seconds or durations.get(entry.video))
            for entry in self._truth
        ]


def _means(scores: list[dict[str, Any]]) -> dict[str, Any]:
    averages = [each["map_average"] for each in scores]
    return {
        **{
            part: {key: round(float(np.mean([each[part][key] for each in scores])), 2) for key in scores[0][part]}
            for part in ("map", "ap_by_class")
        },
        "map_average": round(float(np.mean(averages)), 2),
        "map_spread": round(float(np.std(averages)), 2),
        "protocol": scores[0]["protocol"],
    }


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
