"""Classifying new files with a saved experiment."""

import math
from collections.abc import Sequence
from functools import cache
from typing import cast

import numpy as np

from reelmill.errors import UserError, suggestion
from reelmill.labels.spans import Span
from reelmill.train.classify.fitting import build_classifier, logits_of
from reelmill.train.classify.record import ClassifierRecord, SavedMethod
from reelmill.train.classify.scoring import after_votes, fuse
from reelmill.train.data.batches import Batches
from reelmill.train.data.inputs import Input
from reelmill.train.results import Excerpt, PredictedClasses, PredictedWindows, Prediction, Wanted, Window
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.saved.new_samples import NewFiles, NewSamples, extracted
from reelmill.train.saved.upgrading import state_as_trained
from reelmill.train.trainer import in_batches
from reelmill.utils.progress import say

MAX_WINDOWS = 1_000_000
# Of each input. Up to this size, it is read once for all models.
HELD_BYTES = 200_000_000


def predict_classes(saved: SavedExperiment, files: NewFiles, wanted: Wanted) -> PredictedClasses | PredictedWindows:
    record = saved.read(ClassifierRecord)
    if wanted.method and wanted.method not in record.methods:
        raise UserError(f'{saved.folder} has no method "{wanted.method}". {suggestion(wanted.method, record.methods)}')
    method = record.methods[wanted.method or record.result["method"]]
    inputs = [spec for index in method.models for spec in record.models[index].used_inputs]
    # Read now, so that a damaged folder is refused before the extraction.
    targets = saved.tensors["targets"]
    if record.segment_seconds and not wanted.window_seconds:
        say(
            f"{saved.name} learned from segments, and now names one class for each whole file. "
            f"For long ones, add --window-seconds {record.segment_seconds:g}."
        )
    with extracted(saved, files, inputs) as samples:
        parts = [Excerpt(video, span) for video in samples.ids for span in _spans(samples, video, wanted)]
        probabilities = list(_probabilities(saved, record, method, samples, parts, targets)) if parts else []

    found: dict[str, list[tuple[Span | None, Prediction]]] = {}
    for (video, span), own in zip(parts, probabilities, strict=True):
        if not np.isnan(own).any():
            found.setdefault(video, []).append((span, _prediction(record, own)))
    empty = [video for video in samples.ids if video not in found]
    failed = samples.failed | dict.fromkeys(empty, "its streams show nothing, such as no person")
    if not wanted.window_seconds:
        return {"predictions": {video: own[0][1] for video, own in found.items()}, "failed": failed}
    windows = {video: [_window(cast(Span, span), each) for span, each in own] for video, own in found.items()}
    return {"windows": windows, "failed": failed}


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


def _probabilities(
    saved: SavedExperiment,
    record: ClassifierRecord,
    method: SavedMethod,
    samples: NewSamples,
    parts: list[Excerpt],
    targets: np.ndarray,
) -> np.ndarray:
    """(parts, classes), as the seeds' mean. `targets` are of the held-out samples, for a learned rule."""
    videos = [part.video for part in parts]
    spans = [part.span for part in parts]
    batches = in_batches(np.arange(len(parts)))

    @cache
    def source(spec: Input) -> Batches:
        return Batches(samples.streams.get(spec.name), spec, videos, spans, HELD_BYTES)

    by_seed = []
    for seed in record.seeds:
        logits = []
        held_logits = []
        for index in method.models:
            model = record.models[index]
            state = state_as_trained(saved.state(f"{seed}.{index}."))
            network = build_classifier(model, len(record.classes), state)
            loaders = [source(spec).load(batches) for spec in model.used_inputs]
            logits.append(logits_of(network, map(list, zip(*loaders, strict=True))).numpy())
            held_logits.append(state["held_out"].numpy())
        joined = after_votes(method.voters, np.stack(logits), np.stack(held_logits), targets, seed)
        by_seed.append(fuse(method.rule, *joined, targets, seed).probabilities)
    return np.mean(by_seed, axis=0)


def _window(span: Span, prediction: Prediction) -> Window:
    return {"start_seconds": round(span[0], 3), "end_seconds": round(span[1], 3), **prediction}


def _prediction(record: ClassifierRecord, probabilities: np.ndarray) -> Prediction:
    ranking = np.argsort(-probabilities, kind="stable")
    scores = {record.classes[index]: round(100 * float(probabilities[index]), 2) for index in ranking}
    if record.experiment["multi_label"]:
        return {"labels": [name for name, score in scores.items() if score > 50], "scores": scores}
    return {"label": record.classes[ranking[0]], "scores": scores}
