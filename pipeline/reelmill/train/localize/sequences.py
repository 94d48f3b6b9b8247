"""Whole videos, with all their streams on one timeline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from reelmill.store.stream import Stream
from reelmill.train.data.resampling import Resampler
from reelmill.train.data.steps import Steps
from reelmill.train.localize.spec import LocalizerSpec


class Videos:
    """Each video's streams as (1, T * readings, ...) over one span. They stay in memory while `memory_bytes` lasts."""

    def __init__(
        self,
        streams: Sequence[Mapping[str, Stream] | None],
        design: LocalizerSpec,
        ids: list[str],
        memory_bytes: int = 0,
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        self._streams = streams
        self._design = design
        self.readings = design.readings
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
        resamplers = [Resampler(stream, sample_id) for stream in self._streams]
        ends = [float(each.stream.end_seconds[-1]) for each in resamplers if each.stream is not None]
        seconds = float(np.float32(max(filter(np.isfinite, ends), default=1 / rate)))
        rows = self._design.rows_a_video or max(1, round(seconds * rate))
        video = []
        for resampler, spec, readings in zip(resamplers, self._design.inputs, self.readings, strict=True):
            steps = resampler.steps(replace(spec, steps=rows * readings), (0, seconds))
            video.append(Steps(steps.values[None], steps.mask[None], steps.span[None]))
        if (size_bytes := sum(stream.values.nbytes for stream in video)) <= self._room_bytes:
            self._held[index] = video
            self._room_bytes -= size_bytes
        return video

    def rows(self, index: int) -> int:
        return self[index][0].mask.shape[1] // self.readings[0]

    def seconds(self, index: int) -> float:
        return float(self[index][0].span[0, 1])
