"""From an experiment's settings and a few training samples to the `LocalizerSpec` that suits them."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from reelmill.config.schema import Localization
from reelmill.errors import UserError, listing
from reelmill.train.data.dataset import Dataset
from reelmill.train.data.inputs import INSPECTED_SAMPLES, describe
from reelmill.train.localize.spec import LocalizerSpec
from reelmill.workspace.reader import StageStreams

MAX_ROWS_A_SECOND = 10.0
# Faster streams are averaged down.
MAX_READINGS_A_ROW = 10
LONG_QUANTILE = 0.9
# A short context places boundaries well, and a long one tells postures and gaits apart. Each keeps the other honest.
RAW_CONTEXT_SECONDS = (2.0, 6.0)
# A network's features already span some time, and more only helps to memorise videos.
WIDE_CONTEXT_SECONDS = (2.0,)
# Not all of it, since an action may fill its video.
SCENE_REMOVAL = 0.5
# Video-level labels teach single rows to stand out, where an action is several.
MIN_SMOOTH_ROWS = 3
# Videos of one number of rows were resampled to it, if their rates differ by this factor.
MIN_RESAMPLED_RATIO = 1.1


def describe_localizer(
    name: str, settings: Localization, dataset: Dataset, streams: list[StageStreams], config_folder: Path
) -> LocalizerSpec:
    train = dataset.indices("train")
    ids = [dataset.ids[index] for index in train]
    inputs = tuple(replace(describe(stream, ids), steps=1) for stream in streams)
    if maps := [spec.name for spec in inputs if spec.form == "heatmaps"]:
        raise UserError(f"{name}: a localiser cannot take the heatmaps {listing(maps)}. Give it their keypoints.")
    starts = [_start_seconds(stream, ids) for stream in streams]
    rates = list(map(_rows_a_second, starts))
    rows_a_second = min(max(rates), MAX_ROWS_A_SECOND)
    if not rows_a_second:
        raise UserError(f"{name}: its inputs have one row a sample, so no time to search. Give `arrays` a `rate`.")
    raw_rates = [rate for rate, spec in zip(rates, inputs, strict=True) if not spec.is_wide]
    readings_a_row = math.ceil(round(max(raw_rates, default=0) / rows_a_second, 2))
    samples = [sample for stream in starts for sample in stream]
    rows_a_video = _resampled_rows(samples)
    long_seconds = np.quantile([sample[-1] for sample in samples], LONG_QUANTILE)
    is_weak = settings.supervision == "video"
    label_features = None
    if settings.label_features:
        label_features = _label_features(config_folder / settings.label_features, dataset.classes)
    return LocalizerSpec(
        inputs=inputs,
        rows_a_second=rows_a_second,
        long_rows=rows_a_video or 1 + round(rows_a_second * long_seconds),
        classes=len(dataset.classes),
        has_background_videos=bool(dataset.targets[train].sum(axis=1).min() == 0),
        settings=settings.for_model(),
        label_features=label_features,
        readings_a_row=1 if rows_a_video else min(max(readings_a_row, 1), MAX_READINGS_A_ROW),
        rows_a_video=rows_a_video,
        context_seconds=RAW_CONTEXT_SECONDS if len(raw_rates) == len(inputs) else WIDE_CONTEXT_SECONDS,
        classes_compete=not settings.overlap,
        scene_removal=SCENE_REMOVAL if is_weak else 0.0,
        min_smooth_rows=MIN_SMOOTH_ROWS if is_weak else 1,
        has_detector=settings.has_detector,
    )


def _resampled_rows(starts: list[np.ndarray]) -> int | None:
    lengths = {len(sample) for sample in starts}
    last_starts = [sample[-1] for sample in starts]
    is_resampled = len(lengths) == 1 and max(last_starts) > MIN_RESAMPLED_RATIO * min(last_starts)
    return lengths.pop() if is_resampled else None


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
