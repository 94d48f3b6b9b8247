"""A stream, or a span of it, as a fixed number of steps."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array

from reelmill.errors import UserError
from reelmill.labels.spans import Span
from reelmill.store.stream import Stream
from reelmill.train.data.inputs import Input, columns_of, step_shape
from reelmill.train.data.steps import Steps
from reelmill.workspace.alignment import Timeline
from reelmill.workspace.reader import StageStreams

# A step is the mean of at least this many evenly spread moments, and of enough to meet every row.
MIN_POINTS_A_STEP = 8
# Clips of one length have the same times, so their mixture is worked out once.
MAX_REMEMBERED_ROWS = 2048
REMEMBERED_MIXTURES = 512


class Mixture(NamedTuple):
    rows: np.ndarray
    # (steps, rows): the share of each step that each of those rows makes.
    shares: csr_array
    # (steps,): whether any row covers it.
    mask: np.ndarray


class Mixer:
    """Finds which of a stream's rows make each step."""

    def __init__(self, starts: np.ndarray, ends: np.ndarray) -> None:
        self._timeline = Timeline(starts, ends)
        self._rows = len(starts)
        self._row_seconds = np.median(np.diff(starts)) if len(starts) > 1 else 0

    def mixture(self, span: Span, steps: int, picks_rows: bool) -> Mixture:
        start, end = span
        points_a_step = 1
        if not picks_rows and self._rows not in (1, steps):
            rows_a_step = (end - start) / steps / self._row_seconds if self._row_seconds > 0 else 0
            points_a_step = max(MIN_POINTS_A_STEP, int(np.ceil(rows_a_step)))
        points = steps * points_a_step
        rows, is_covered = self._timeline.rows_at(start + (np.arange(points) + 0.5) / points * (end - start))
        used, columns = np.unique(rows, return_inverse=True)
        covered = is_covered.reshape(steps, -1).sum(axis=1)
        shares = (1 / covered.clip(1)).repeat(covered).astype(np.float32)
        matrix = csr_array((shares, columns[is_covered], np.append(0, covered.cumsum())), shape=(steps, len(used)))
        matrix.sum_duplicates()
        return Mixture(used, matrix, covered > 0)


@lru_cache(REMEMBERED_MIXTURES)
def _remembered_mixture(starts: bytes, ends: bytes, span: Span, steps: int, picks_rows: bool) -> Mixture:
    return Mixer(np.frombuffer(starts), np.frombuffer(ends)).mixture(span, steps, picks_rows)


class Resampler:
    """One video's stream. Keep it for all the spans of that video."""

    def __init__(self, streams: Mapping[str, Stream] | None, video: str) -> None:
        # Only the exact id counts here: a namesake in another folder is another sample.
        is_known = streams is not None and video in (streams.samples if isinstance(streams, StageStreams) else streams)
        self.stream = streams.get(video) if streams is not None and is_known else None
        self.video = video
        self._mixer: Mixer | None = None
        if self.stream is not None:
            self.stream.preload()

    def steps(self, spec: Input, span: Span | None = None) -> Steps:
        """Over `span`, or else over the stream's own."""
        if self.stream is None:
            return no_steps(spec, span)
        span = span or (float(self.stream.start_seconds[0]), float(self.stream.end_seconds[-1]))
        self._check(self.stream, spec)
        rows, shares, mask = self._mixture(self.stream, span, spec)
        data = _shaped(self.stream.take(rows), spec)
        values = _mixed(shares, data)
        if spec.form != "vectors":
            # Zeros mean nobody in keypoints and heatmaps, and must not be averaged with somebody.
            is_seen = data.any(axis=-1 if spec.form == "skeleton" else (1, 2, 3), keepdims=True)
            seen = _mixed(shares, np.asarray(is_seen))
            values /= np.where(seen > 0, seen, 1)
            mask = seen.reshape(spec.steps, -1).max(axis=1) > 0
        return _as_steps(values, mask.copy(), span, spec)

    def _mixture(self, stream: Stream, span: Span, spec: Input) -> Mixture:
        # Heatmaps would blur.
        picks_rows = spec.form == "heatmaps"
        if len(stream) <= MAX_REMEMBERED_ROWS:
            times = (stream.start_seconds.tobytes(), stream.end_seconds.tobytes())
            return _remembered_mixture(*times, span, spec.steps, picks_rows)
        self._mixer = self._mixer or Mixer(stream.start_seconds, stream.end_seconds)
        return self._mixer.mixture(span, spec.steps, picks_rows)

    def _check(self, stream: Stream, spec: Input) -> None:
        if spec.columns and columns_of(stream) not in (None, spec.columns):
            problem = f"the columns {columns_of(stream)}, where others have {spec.columns} (see `columns`)"
        elif step_shape(spec.kind, spec.form, stream.shape[1:]) != spec.shape:
            problem = f"rows of the shape {stream.shape[1:]}, where others have {spec.shape}"
        else:
            return
        raise UserError(f'{spec.name} of "{self.video}" has {problem}. Correct or remove the sample.')


def no_steps(spec: Input, span: Span | None = None) -> Steps:
    """Of a sample that lacks the stream."""
    return _as_steps(np.zeros((spec.steps, *spec.shape)), np.zeros(spec.steps, bool), span or (0, 0), spec)


def _as_steps(values: np.ndarray, mask: np.ndarray, span: Span, spec: Input) -> Steps:
    values = values.astype(np.float16 if spec.form == "heatmaps" else np.float32, copy=False)
    return Steps(torch.from_numpy(values), torch.from_numpy(mask), torch.from_numpy(np.array(span, np.float32)))


def _mixed(shares: csr_array, data: np.ndarray) -> np.ndarray:
    """(rows, ...) -> (steps, ...)."""
    flat = data.reshape(len(data), -1).astype(np.float32, copy=False)
    return (shares @ flat).reshape(-1, *data.shape[1:])


def _shaped(data: np.ndarray, spec: Input) -> np.ndarray:
    if spec.kind == "pose":
        return (data[..., :2] * (data[..., 2:] > 0)).reshape(-1, *spec.shape)
    if spec.kind == "features" and data.ndim > 2:
        return data.reshape(len(data), -1, *spec.shape).mean(axis=1)
    return data.reshape(-1, *spec.shape)
