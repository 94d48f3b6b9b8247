"""A stream that lies in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reelmill.store.stream import Stream
from reelmill.streams import Rows

COLUMNS = ("data", "start_seconds", "end_seconds", "padded", "valid")


@dataclass(frozen=True)
class Held:
    arrays: dict[str, np.ndarray]
    # The "recipe" and the "provenance".
    facts: dict[str, Any]

    def read(self, column: str, slices: tuple[slice, ...]) -> np.ndarray:
        values = self.arrays[column]
        for part in slices:
            values = values[part]
        return values

    def shape(self) -> tuple[int, ...]:
        return self.arrays["data"].shape

    def overview(self, max_data_bytes: int) -> dict[str, Any]:
        return dict(self.arrays)

    def notes(self, name: str) -> Any:
        return self.facts[name]


def held_copy(stream: Stream) -> Stream:
    stream.preload()
    arrays = {column: getattr(stream, column) for column in COLUMNS}
    return Stream(Held(arrays, {"recipe": stream.recipe, "provenance": stream.provenance}))


def held_rows(rows: Rows) -> Stream:
    """Of unknown origin."""
    return Stream(Held(vars(rows) | {"valid": np.ones(len(rows), bool)}, {"recipe": [], "provenance": {"source": {}}}))
