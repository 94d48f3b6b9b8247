"""One stage's rows for one sample, read lazily."""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any, Protocol

import numpy as np

from reelmill.streams import Facts, Rows
from reelmill.utils.provenance import Circumstances

BLOCK_BYTES = 4_000_000
MAX_BLOCK_ROWS = 1024

# One stage as JSON: its "op", "version" and "parameters", its weights by role, and any "side_inputs".
RecipeStep = dict[str, Any]


class Provenance(Circumstances):
    """The source file, and when, where and with which libraries a stream was computed."""

    source: Facts
    # For a stage that looks for people or faces: the rows that show any, and those that were looked at.
    coverage: tuple[int, int] | None


class Columns(Protocol):
    """Where a stream's rows come from."""

    def read(self, column: str, slices: tuple[slice, ...]) -> np.ndarray: ...

    def shape(self) -> tuple[int, ...]: ...

    def overview(self, max_data_bytes: int) -> dict[str, Any]:
        """Whichever of a `Stream`'s attributes are cheaper to read together."""

    def notes(self, name: str) -> Any:
        """The "recipe" or the "provenance"."""


def rows_within(length: int, slices: tuple[slice, ...]) -> range:
    return reduce(lambda rows, part: rows[part], slices, range(length))


class Stream:
    """It holds no open file, so it can be forked and pickled."""

    def __init__(self, columns: Columns, slices: tuple[slice, ...] = ()) -> None:
        self.columns = columns
        self._slices = slices

    @cached_property
    def data(self) -> np.ndarray:
        return self.columns.read("data", self._slices)

    @cached_property
    def start_seconds(self) -> np.ndarray:
        return self.columns.read("start_seconds", self._slices)

    @cached_property
    def end_seconds(self) -> np.ndarray:
        return self.columns.read("end_seconds", self._slices)

    @cached_property
    def padded(self) -> np.ndarray:
        """(T,) bool: the rows whose window reached beyond the video."""
        return self.columns.read("padded", self._slices)

    @cached_property
    def valid(self) -> np.ndarray:
        """(T,) bool: false for rows of keypoints or heatmaps in which there is nobody."""
        return self.columns.read("valid", self._slices)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        length, *row_shape = self.columns.shape()
        return (len(rows_within(length, self._slices)), *row_shape)

    @cached_property
    def recipe(self) -> list[RecipeStep]:
        """Each stage from the source to this one, with all its parameters."""
        return self.columns.notes("recipe")

    @cached_property
    def provenance(self) -> Provenance:
        return self.columns.notes("provenance")

    @property
    def damage(self) -> str | None:
        """What was wrong with a video that `on_damage: keep` let through."""
        return self.provenance["source"].get("damage")

    def preload(self) -> None:
        """Read the times, and the data if it is short. Opening the file once for each would take longer."""
        if not self._slices:
            vars(self).update(self.columns.overview(BLOCK_BYTES))

    def between(self, start_seconds: float, end_seconds: float) -> "Stream":
        """The rows that overlap this span."""
        first = np.searchsorted(self.end_seconds, start_seconds, side="right")
        return self[int(first) : int(np.searchsorted(self.start_seconds, end_seconds))]

    def take(self, rows: np.ndarray) -> np.ndarray:
        """The data of these rows, in any order and with repeats. Only the blocks that hold them are read."""
        if "data" in vars(self):
            return self.data[rows]
        result = np.empty((len(rows), *self.shape[1:]), self[:0].data.dtype)
        blocks = rows // self._block_rows
        for wanted in (blocks == block for block in np.unique(blocks)):
            first = int(rows[wanted].min())
            result[wanted] = self[first : int(rows[wanted].max()) + 1].data[rows[wanted] - first]
        return result

    def blocks(self) -> Iterator[Rows]:
        """All rows, a few megabytes at a time."""
        for start in range(0, len(self), self._block_rows):
            part = slice(start, start + self._block_rows)
            yield Rows(self[part].data, self.start_seconds[part], self.end_seconds[part], self.padded[part])

    def data_blocks(self) -> Iterator[np.ndarray]:
        """Likewise, without their times. Data that is read already is one block."""
        if "data" in vars(self):
            yield self.data
        else:
            yield from (self[start : start + self._block_rows].data for start in range(0, len(self), self._block_rows))

    @property
    def _block_rows(self) -> int:
        return min(BLOCK_BYTES // (4 * int(np.prod(self.shape[1:]))) + 1, MAX_BLOCK_ROWS)

    def __getitem__(self, rows: slice | int) -> Any:
        """A slice gives a shorter stream, and an index gives that row's array."""
        if isinstance(rows, slice):
            return Stream(self.columns, (*self._slices, rows))
        index = range(len(self))[rows]
        return self[index : index + 1].data[0]

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.data, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Stream(shape={self.shape})"
