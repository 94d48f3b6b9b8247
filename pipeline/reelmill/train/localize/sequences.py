"""Whole videos on one timeline, in batches of like length."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from reelmill.train.data.batches import steps_of
from reelmill.train.data.steps import Steps
from reelmill.train.localize.spec import LocalizerSpec
from reelmill.workspace.reader import StageStreams

BATCH = 16
MAX_TRAINING_ROWS = 750
# Lengths are blurred by this much before sorting, so that batches differ from epoch to epoch.
LENGTH_JITTER = 0.2
MAX_SPEED_CHANGE = 0.2


def by_length(indices: np.ndarray, lengths: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    order = indices[np.argsort(lengths[indices] * random.uniform(1 - LENGTH_JITTER, 1 + LENGTH_JITTER, len(indices)))]
    batches = np.array_split(order, -(-len(order) // BATCH))
    return [batches[index] for index in random.permutation(len(batches))]


class Videos:
    """Each video's streams as (1, T, ...) over one span. They stay in memory while `memory_bytes` lasts."""

    def __init__(
        self,
        streams: Sequence[StageStreams | None],
        design: LocalizerSpec,
        ids: list[str],
        memory_bytes: int = 0,
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        self._streams = streams
        self._design = design
        self._ids = ids
        self._room_bytes = memory_bytes
        self._beat = beat
        self._held: dict[int, list[Steps]] = {}

    def __getitem__(self, index: int) -> list[Steps]:
        self._beat()
        if index in self._held:
            return self._held[index]
        sample_id = self._ids[index]
        rate = self._design.rows_a_second
        own = []
        for stream in self._streams:
            own.append(stream.get(sample_id) if stream is not None and sample_id in stream.samples else None)
        ends = [float(each.end_seconds[-1]) for each in own if each is not None]
        span = torch.tensor([[0, max(filter(np.isfinite, ends), default=1 / rate)]], dtype=torch.float32)
        rows = max(1, round(float(span[0, 1]) * rate))
        video = []
        for stream, spec in zip(self._streams, self._design.inputs, strict=True):
            steps = steps_of(stream, replace(spec, steps=rows), sample_id, span[0].numpy())
            video.append(Steps(steps.values[None], steps.mask[None], steps.span[None]))
        if (size_bytes := sum(stream.values.nbytes for stream in video)) <= self._room_bytes:
            self._held[index] = video
            self._room_bytes -= size_bytes
        return video

    def training_batches(
        self, batches: list[np.ndarray], extra: dict[int, torch.Tensor] | None = None
    ) -> Iterator[list[Steps]]:
        """Videos play at random speeds, and long ones are thinned. `extra` (T, ...) rows come as a last stream."""
        for batch in batches:
            videos = []
            for index in batch.tolist():
                video = self[index] + ([self[index][0]._replace(values=extra[index][None])] if extra else [])
                rows = video[0].mask.shape[1]
                count = max(
                    2, min(round(rows * (1 + MAX_SPEED_CHANGE * (2 * torch.rand(()).item() - 1))), MAX_TRAINING_ROWS)
                )
                picked = ((torch.arange(count) + torch.rand(())) * rows / count).long().clamp(max=rows - 1)
                videos.append([Steps(each.values[0, picked], each.mask[0, picked], each.span[0]) for each in video])
            yield [
                Steps(*(pad_sequence(list(column), batch_first=True) for column in zip(*stream, strict=True)))
                for stream in zip(*videos, strict=True)
            ]
