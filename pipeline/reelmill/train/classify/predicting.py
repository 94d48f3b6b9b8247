"""Classifying new files with a saved experiment."""

import math
from collections.abc import Sequence
from functools import cache
from typing import cast

import numpy as np
from torch import nn

from reelmill.errors import UserError, suggestion
from reelmill.labels.spans import Span
from reelmill.train.classify.fitting import build_classifier, logits_of
from reelmill.train.classify.record import ClassifierRecord, SavedMethod
from reelmill.train.classify.scoring import after_votes, fuse
from reelmill.train.data.batches import Batches
from reelmill.train.data.inputs import Input
from reelmill.train.results import Excerpt, PredictedClasses, PredictedWindows, Prediction, Wanted, Window
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.saved.new_samples import NewSamples
from reelmill.train.saved.upgrading import state_as_trained
from reelmill.train.trainer import in_batches
from reelmill.utils.progress import say

MAX_WINDOWS = 1_000_000
# Of each input. Up to this size, it is read once for all models.
HELD_BYTES = 200_000_000


class ClassPredictor:
    def __init__(self, saved: SavedExperiment) -> None:
        self._saved = saved
        self._record = saved.read(ClassifierRecord)
        # Of the held-out samples, for a learned rule. Read now, so that a damaged folder is refused at once.
        self._targets = saved.tensors["targets"]
        self._network = cache(self._built_network)
        self._has_hinted = False
        self.classes = self._record.classes

    def inputs(self, wanted: Wanted) -> Sequence[Input]:
        record = self._record
        name = self._saved.name
        if wanted.all_segments or wanted.rows:
            raise UserError(f"{name} is a classifier, so it has no segments or rows. Do not ask for them.")
        if wanted.method and wanted.method not in record.methods:
            cure = suggestion(wanted.method, record.methods)
            raise UserError(f'{self._saved.folder} has no method "{wanted.method}". {cure}')
        if record.segment_seconds and not wanted.window_seconds and not self._has_hinted:
            self._has_hinted = True
            say(
                f"{name} learned from segments, and now names one class for each whole file. "
                f"For long ones, add --window-seconds {record.segment_seconds:g}."
            )
        return [spec for index in self._method(wanted).models for spec in record.models[index].used_inputs]

    def __call__(self, samples: NewSamples, wanted: Wanted) -> PredictedClasses | PredictedWindows:
        parts = [Excerpt(video, span) for video in samples.ids for span in _spans(samples, video, wanted)]
        probabilities = list(self._probabilities(self._method(wanted), samples, parts)) if parts else []
        found: dict[str, list[tuple[Span | None, Prediction]]] = {}
        for (video, span), own in zip(parts, probabilities, strict=True):
            if not np.isnan(own).any():
                found.setdefault(video, []).append((span, _prediction(self._record, own)))
        empty = [video for video in samples.ids if video not in found]
        failed = samples.failed | dict.fromkeys(empty, "its streams show nothing, such as no person")
        if not wanted.window_seconds:
            return {"predictions": {video: own[0][1] for video, own in found.items()}, "failed": failed}
        windows = {video: [_window(cast(Span, span), each) for span, each in own] for video, own in found.items()}
        return {"windows": windows, "failed": failed}

    def _method(self, wanted: Wanted) -> SavedMethod:
        return self._record.methods[wanted.method or self._record.result["method"]]

    def _built_network(self, seed: int, index: int) -> nn.Module:
        state = state_as_trained(self._saved.state(f"{seed}.{index}."))
        return build_classifier(self._record.models[index], len(self.classes), state)

    def _probabilities(self, method: SavedMethod, samples: NewSamples, parts: list[Excerpt]) -> np.ndarray:
        """(parts, classes), as the seeds' mean."""
        videos = [part.video for part in parts]
        spans = [part.span for part in parts]
        batches = in_batches(np.arange(len(parts)))

        @cache
        def source(spec: Input) -> Batches:
            return Batches(samples.streams.get(spec.name), spec, videos, spans, HELD_BYTES)

        by_seed = []
        for seed in self._record.seeds:
            logits = []
            for index in method.models:
                loaders = [source(spec).load(batches) for spec in self._record.models[index].used_inputs]
                logits.append(logits_of(self._network(seed, index), map(list, zip(*loaders, strict=True))).numpy())
            held_logits = np.stack([self._saved.tensors[f"{seed}.{index}.held_out"] for index in method.models])
            joined = after_votes(method.voters, np.stack(logits), held_logits, self._targets, seed)
            by_seed.append(fuse(method.rule, *joined, self._targets, seed).probabilities)
        return np.mean(by_seed, axis=0)


def _spans(samples: NewSamples, video: str, wanted: Wanted) -> Sequence[Span | None]:
    """The last window ends with the video, so that it is as long as the others."""
    if not wanted.window_seconds:
        return [None]
    ends = [float(each.end_seconds[-1]) for streams in samples.streams.values() if (each := streams.get(video))]
    seconds = max(filter(math.isfinite, ends), default=None)
    if seconds is None:
        raise UserError(f'The streams of "{video}" have no times, so no window can slide over them. Leave it out.')
    window = min(wanted.window_seconds, seconds)
    stride = wanted.stride_seconds or window / 2
    strides = math.ceil(round((seconds - window) / stride, 6))
    if strides >= MAX_WINDOWS:
        raise UserError(f'"{video}" would have over {MAX_WINDOWS:,} windows. Give a longer --stride-seconds.')
    starts = np.minimum(np.arange(strides + 1) * stride, seconds - window).tolist()
    return [(start, start + window) for start in starts]


def _window(span: Span, prediction: Prediction) -> Window:
    return {"start_seconds": round(span[0], 3), "end_seconds": round(span[1], 3), **prediction}


def _prediction(record: ClassifierRecord, probabilities: np.ndarray) -> Prediction:
    ranking = np.argsort(-probabilities, kind="stable")
    scores = {record.classes[index]: round(100 * float(probabilities[index]), 2) for index in ranking}
    if record.experiment["multi_label"]:
        return {"labels": [name for name, score in scores.items() if score > 50], "scores": scores}
    return {"label": record.classes[ranking[0]], "scores": scores}
