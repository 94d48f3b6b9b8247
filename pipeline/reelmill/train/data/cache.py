"""The training data that a worker keeps in memory from one fit to the next."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar, cast

from reelmill.train.data.batches import Batches
from reelmill.train.data.dataset import Dataset
from reelmill.train.data.inputs import Input
from reelmill.workspace.reader import Features

Data = TypeVar("Data")


class DataCache:
    def __init__(self, features: Features, memory_bytes: int, beat: Callable[[], None]) -> None:
        self.features = features
        self.memory_bytes = memory_bytes
        # Tells the supervisor that the worker is alive.
        self.beat = beat
        self._batches: dict[Hashable, Batches] = {}
        self._large: dict[Hashable, object] = {}

    def batches(self, dataset: Dataset, inputs: Sequence[Input]) -> list[Batches]:
        """One for each input. Those of earlier fits are kept while there is room."""
        wanted: dict[Hashable, Input] = {(dataset.samples_digest, spec.name, spec.steps): spec for spec in inputs}
        needs_more = not wanted.keys() <= self._batches.keys()
        if needs_more and self._held_bytes() > self.memory_bytes / 4:
            self._batches = {key: batches for key, batches in self._batches.items() if key in wanted}
        for key, spec in wanted.items():
            if key not in self._batches:
                room_bytes = self.memory_bytes - self._held_bytes()
                stream = self.features[spec.name]
                self._batches[key] = Batches(stream, spec, dataset.videos, dataset.spans, room_bytes, self.beat)
        return [self._batches[key] for key in wanted]

    def only(self, key: Hashable, load: Callable[[], Data]) -> Data:
        """For data that may fill the memory: all else is dropped before it is loaded."""
        if key not in self._large:
            self._batches.clear()
            self._large.clear()
            self._large[key] = load()
        return cast(Data, self._large[key])

    def _held_bytes(self) -> int:
        return sum(batches.held_bytes for batches in self._batches.values())
