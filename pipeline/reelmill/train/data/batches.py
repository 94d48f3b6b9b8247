"""One stream's samples in batches, each resampled to the model's steps."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from torch.utils.data import default_collate

from reelmill.labels.spans import Span
from reelmill.store.stream import Stream
from reelmill.train.data.inputs import Input
from reelmill.train.data.resampling import Resampler, no_steps
from reelmill.train.data.steps import Steps
from reelmill.utils.ahead import read_ahead

BATCHES_AHEAD = 2


class Batches:
    """From memory if they fit in `memory_bytes`, and otherwise from the store each time."""

    def __init__(
        self,
        stream: Mapping[str, Stream] | None,
        spec: Input,
        videos: list[str],
        spans: Sequence[Span | None],
        memory_bytes: int = 0,
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        """A sample is a video, or a span of it. Without a `stream`, every sample lacks it."""
        self._stream = stream
        self._spec = spec
        self._videos = videos
        self._spans = spans
        self._latest: Resampler | None = None
        self._whole: Steps | None = None
        size_bytes = 4 * len(videos) * spec.steps * math.prod(spec.shape)
        self.held_bytes = size_bytes if size_bytes <= memory_bytes else 0
        if self.held_bytes:
            self._whole = Steps(*(tensor.new_empty(len(videos), *tensor.shape) for tensor in no_steps(spec)))
            for index in range(len(videos)):
                for column, tensor in zip(self._whole, self._read(index), strict=True):
                    column[index] = tensor
                beat()

    def load(self, batches: list[np.ndarray]) -> Iterator[Steps]:
        if whole := self._whole:
            return (Steps(*(column[batch] for column in whole)) for batch in batches)
        return read_ahead((default_collate([self._read(index) for index in batch]) for batch in batches), BATCHES_AHEAD)

    def _read(self, index: int) -> Steps:
        # A video's spans follow each other.
        if self._latest is None or self._latest.video != self._videos[index]:
            self._latest = Resampler(self._stream, self._videos[index])
        return self._latest.steps(self._spec, self._spans[index])
