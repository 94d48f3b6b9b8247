"""Stored streams as a torch dataset, each resampled to a fixed number of steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, default_collate

from reelmill.errors import NotFoundError, UserError, listing, suggestion
from reelmill.labels.spans import Span
from reelmill.store.stream import Stream
from reelmill.train.data.inputs import Input, columns_of, describe, step_shape
from reelmill.train.data.steps import Steps
from reelmill.workspace.alignment import rows_at
from reelmill.workspace.reader import Features, StageStreams

# A step is the mean of at least this many evenly spread moments, and of enough to meet every row.
MIN_POINTS_A_STEP = 8


def resampled(stream: Stream | None, spec: Input, span: np.ndarray | None = None) -> Steps:
    """Over `span`, or else over the stream's own."""
    dtype = np.float16 if spec.form == "heatmaps" else np.float32
    if stream is None:
        values = np.zeros((spec.steps, *spec.shape), dtype)
        mask = np.zeros(spec.steps, bool)
        span = np.zeros(2) if span is None else span
    else:
        if spec.columns and columns_of(stream) not in (None, spec.columns):
            raise ValueError(f"the columns {columns_of(stream)}, where others have {spec.columns} (see `columns`)")
        starts = stream.start_seconds
        ends = stream.end_seconds
        span = np.array([starts[0], ends[-1]]) if span is None else span
        is_one_to_one = spec.form == "heatmaps" or len(starts) in (1, spec.steps)
        points = spec.steps * (1 if is_one_to_one else _points_a_step(starts, (span[1] - span[0]) / spec.steps))
        rows, covered = rows_at(span[0] + (np.arange(points) + 0.5) / points * (span[1] - span[0]), starts, ends)
        used, rows = np.unique(rows, return_inverse=True)
        data = _shaped(stream.take(used), spec)[rows]
        # Zeros mean nobody in keypoints and heatmaps, and must not be averaged with somebody.
        counts = covered.reshape(-1, *[1] * len(spec.shape))
        if spec.form != "vectors":
            counts = counts & data.any(axis=-1 if spec.form == "skeleton" else (1, 2, 3), keepdims=True)
        sums, counts = (
            each.reshape(spec.steps, -1, *each.shape[1:]).sum(axis=1, dtype=np.float32)
            for each in (data * counts, counts)
        )
        values = (sums / counts.clip(1)).astype(dtype)
        mask = counts.reshape(spec.steps, -1).sum(axis=1) > 0
    return Steps(torch.from_numpy(values), torch.from_numpy(mask), torch.tensor(span, dtype=torch.float32))


def _points_a_step(starts: np.ndarray, step_seconds: float) -> int:
    row_seconds = np.median(np.diff(starts))
    return max(MIN_POINTS_A_STEP, int(np.ceil(step_seconds / row_seconds)) if row_seconds > 0 else 0)


def _shaped(data: np.ndarray, spec: Input) -> np.ndarray:
    if step_shape(spec.kind, spec.form, data.shape[1:]) != spec.shape:
        raise ValueError(f"rows of the shape {data.shape[1:]}, where others have {spec.shape}")
    if spec.kind == "pose":
        return (data[..., :2] * (data[..., 2:] > 0)).reshape(-1, *spec.shape)
    if spec.kind == "features":
        return data.reshape(len(data), -1, *spec.shape).mean(axis=1)
    return data.reshape(-1, *spec.shape)


class FeatureDataset(Dataset[dict[str, object]]):
    """An item is {"id": ..., "target": ..., stage: Steps, ...}. It is safe under fork and spawn.

    `samples` are ids, or a mapping from id to target; by default, all that have any of the stages.
    Where a sample lacks one of several stages, that stage's mask is false.
    """

    def __init__(
        self,
        features: Features,
        stages: Sequence[str],
        samples: Sequence[str] | Mapping[str, Any] | None = None,
        steps: int | None = None,
    ) -> None:
        self._streams = [features[name] for name in stages]
        finished = set().union(*self._streams)
        names = sorted(finished) if samples is None else list(samples)
        self.ids = [name if name in finished else self._id_of(name, finished) for name in names]
        self._targets = list(samples.values()) if isinstance(samples, Mapping) else None
        self.inputs = [describe(stream, list(stream), steps=steps) for stream in self._streams]

    def _id_of(self, name: str, finished: set[str]) -> str:
        """For a path or a file's name. A sample without any of the stages would be nothing but zeros."""
        sample_id = next(filter(None, (stream.find(name) for stream in self._streams)), None)
        if sample_id is None:
            raise NotFoundError(f'There is no sample "{name}". {suggestion(name, finished)}')
        if sample_id not in finished:
            stages = listing(stream.name for stream in self._streams)
            raise NotFoundError(f'"{name}" has none of {stages}. See `reelmill status`, or leave it out.')
        return sample_id

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> dict[str, object]:
        sample_id = self.ids[index]
        item: dict[str, object] = {"id": sample_id}
        if self._targets is not None:
            item["target"] = self._targets[index]
        for spec, stream in zip(self.inputs, self._streams, strict=True):
            item[spec.name] = steps_of(stream, spec, sample_id)
        return item


def steps_of(stream: StageStreams | None, spec: Input, sample_id: str, span: np.ndarray | None = None) -> Steps:
    """Only the exact id counts here: a namesake in another folder is another sample."""
    try:
        return resampled(
            stream.get(sample_id) if stream is not None and sample_id in stream.samples else None, spec, span
        )
    except ValueError as error:
        raise UserError(f'{spec.name} of "{sample_id}" has {error}. Correct or remove the sample.') from None


class Batches:
    """One stream's batches: from memory if it fits in `memory_bytes`, and otherwise from the store each time."""

    def __init__(
        self,
        stream: StageStreams | None,
        spec: Input,
        ids: list[str],
        memory_bytes: int = 0,
        beat: Callable[[], None] = lambda: None,
        parts: Mapping[str, Span] | None = None,
    ) -> None:
        """Without a `stream`, every sample lacks it. `parts` are the spans to which some samples are cut."""
        self._stream = stream
        self._spec = spec
        self._parts = parts or {}
        self._ids = ids
        self._whole: Steps | None = None
        size_bytes = 4 * len(ids) * spec.steps * int(np.prod(spec.shape))
        self.held_bytes = size_bytes if size_bytes <= memory_bytes else 0
        if self.held_bytes:
            self._whole = Steps(*(tensor.new_empty(len(ids), *tensor.shape) for tensor in resampled(None, spec)))
            for index, sample_id in enumerate(ids):
                for column, tensor in zip(self._whole, self._read(sample_id), strict=True):
                    column[index] = tensor
                beat()

    def _read(self, sample_id: str) -> Steps:
        span = np.array(self._parts[sample_id], float) if sample_id in self._parts else None
        return steps_of(self._stream, self._spec, sample_id, span)

    def load(self, batches: list[np.ndarray]) -> Iterator[Steps]:
        for batch in batches:
            if self._whole:
                yield Steps(*(column[batch] for column in self._whole))
            else:
                yield default_collate([self._read(self._ids[index]) for index in batch])
