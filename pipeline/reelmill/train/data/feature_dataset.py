"""Stored streams as a torch dataset, for users' own training loops."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch.utils.data import Dataset

from reelmill.errors import NotFoundError, listing, suggestion
from reelmill.train.data.inputs import describe
from reelmill.train.data.resampling import Resampler
from reelmill.train.data.steps import Steps
from reelmill.workspace.reader import Features

MEMORY_BYTES = 10**9


class FeatureDataset(Dataset[dict[str, object]]):
    """An item is {"id": ..., "target": ..., stage: Steps, ...}. It is safe under fork and spawn.

    `samples` are ids, or a mapping from id to target; by default, all that have any of the stages.
    Where a sample lacks one of several stages, that stage's mask is false.
    Each process keeps what it has read, up to `memory_bytes`.
    """

    def __init__(
        self,
        features: Features,
        stages: Sequence[str],
        samples: Sequence[str] | Mapping[str, Any] | None = None,
        steps: int | None = None,
        memory_bytes: int = MEMORY_BYTES,
    ) -> None:
        self._streams = [features[name] for name in stages]
        finished = set().union(*self._streams)
        names = sorted(finished) if samples is None else list(samples)
        self.ids = [name if name in finished else self._id_of(name, finished) for name in names]
        self._targets = list(samples.values()) if isinstance(samples, Mapping) else None
        self.inputs = [describe(stream, list(stream), steps=steps) for stream in self._streams]
        self._room_bytes = memory_bytes
        self._held: dict[int, list[Steps]] = {}

    def __getstate__(self) -> dict[str, object]:
        """Torch would hand each kept tensor to a worker as an open file."""
        return vars(self) | {"_held": {}}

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
        for spec, steps in zip(self.inputs, self._steps(index), strict=True):
            # The caller may change them in place.
            item[spec.name] = Steps(*(tensor.clone() for tensor in steps))
        return item

    def _steps(self, index: int) -> list[Steps]:
        if index in self._held:
            return self._held[index]
        pairs = zip(self.inputs, self._streams, strict=True)
        found = [Resampler(stream, self.ids[index]).steps(spec) for spec, stream in pairs]
        if (size_bytes := sum(steps.values.nbytes for steps in found)) <= self._room_bytes:
            self._held[index] = found
            self._room_bytes -= size_bytes
        return found
