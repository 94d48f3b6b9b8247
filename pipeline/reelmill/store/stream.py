"""Reading one stream's file, lazily."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from reelmill.errors import UserError
from reelmill.store.layout import check_format
from reelmill.streams import Rows, dequantise

BLOCK_BYTES = 4_000_000
MAX_BLOCK_ROWS = 1024


class DamagedStreamError(UserError):
    """A stored file fails its checksums."""


class Stream:
    """One stage's rows for one sample. It holds no open file, so it can be forked and pickled."""

    def __init__(self, path: Path, slices: tuple[slice, ...] = ()) -> None:
        self.path = path
        self._slices = slices

    @cached_property
    def data(self) -> np.ndarray:
        return self._read("data")

    @cached_property
    def start_seconds(self) -> np.ndarray:
        return self._read("start_seconds")

    @cached_property
    def end_seconds(self) -> np.ndarray:
        return self._read("end_seconds")

    @cached_property
    def padded(self) -> np.ndarray:
        """(T,) bool: the rows whose window reached beyond the video."""
        return self._read("padded")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        with self._open() as file:
            return (len(self._rows_of(file["data"])), *file["data"].shape[1:])

    @cached_property
    def recipe(self) -> list[dict[str, Any]]:
        """Each stage from the source to this one, with all its parameters."""
        with self._open() as file:
            return json.loads(file.attrs["recipe"])

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """The source file, and when, where and with which libraries the rows were computed."""
        with self._open() as file:
            return json.loads(file.attrs["provenance"])

    @property
    def damage(self) -> str | None:
        """What was wrong with a video that `on_damage: keep` let through."""
        return self.provenance["source"].get("damage")

    def between(self, start_seconds: float, end_seconds: float) -> "Stream":
        """The rows that overlap this span."""
        first = np.searchsorted(self.end_seconds, start_seconds, side="right")
        return self[int(first) : int(np.searchsorted(self.start_seconds, end_seconds))]

    def blocks(self) -> Iterator[Rows]:
        """All rows, a few megabytes at a time."""
        with self._open() as file:
            columns = [file[name] for name in ("data", "start_seconds", "end_seconds", "padded")]
            rows = self._rows_of(columns[0])
            size = min(BLOCK_BYTES // (4 * columns[0].size // len(columns[0])) + 1, MAX_BLOCK_ROWS)
            for start in range(0, len(rows), size):
                yield Rows(*(_values(column, rows[start : start + size]) for column in columns))

    def __getitem__(self, rows: slice | int) -> Any:
        """A slice gives a shorter stream, and an index gives that row's array."""
        if isinstance(rows, slice):
            return Stream(self.path, (*self._slices, rows))
        index = range(len(self))[rows]
        return self[index : index + 1].data[0]

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.data, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Stream(shape={self.shape})"

    @contextmanager
    def _open(self) -> Iterator[h5py.File]:
        try:
            with h5py.File(self.path, "r", locking=False, rdcc_nbytes=0) as file:
                check_format(self.path, file.attrs["format_version"])
                yield file
        except (OSError, KeyError, RuntimeError) as error:
            if getattr(error, "errno", None):
                raise UserError(f"{self.path} cannot be read: {error}") from None
            raise DamagedStreamError(f"{self.path} is damaged ({error}). Delete it, and run again.") from None

    def _rows_of(self, dataset: h5py.Dataset) -> range:
        return reduce(lambda rows, part: rows[part], self._slices, range(len(dataset)))

    def _read(self, name: str) -> np.ndarray:
        with self._open() as file:
            dataset = file[name]
            return _values(dataset, self._rows_of(dataset))


def _values(dataset: h5py.Dataset, rows: range) -> np.ndarray:
    if rows.step < 0:
        return _values(dataset, rows[::-1])[::-1]
    values = dataset[rows.start : rows.stop : rows.step] if rows else dataset[:0]
    if "int8_bound" in dataset.attrs:
        return dequantise(values.astype(np.float32), float(dataset.attrs["int8_bound"]))
    return values
