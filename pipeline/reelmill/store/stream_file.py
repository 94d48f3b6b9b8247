"""Reading one stream's file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from reelmill.errors import UserError
from reelmill.store.layout import check_format
from reelmill.store.stream import Stream, rows_within
from reelmill.streams import dequantise


class DamagedStreamError(UserError):
    """A stored file fails its checksums."""


@dataclass(frozen=True)
class StreamFile:
    path: Path

    def read(self, column: str, slices: tuple[slice, ...]) -> np.ndarray:
        with self._open() as file:
            if column == "valid" and column not in file:
                return np.ones(len(rows_within(len(file["data"]), slices)), bool)
            dataset = file[column]
            return _values(dataset, rows_within(len(dataset), slices))

    def shape(self) -> tuple[int, ...]:
        with self._open() as file:
            return file["data"].shape

    def notes(self, name: str) -> Any:
        with self._open() as file:
            return json.loads(file.attrs[name])

    @contextmanager
    def _open(self) -> Iterator[h5py.File]:
        try:
            # Through a file object HDF5 takes no lock, and does not mind how else the process has opened the file.
            with self.path.open("rb") as raw, h5py.File(raw, "r", rdcc_nbytes=0) as file:
                check_format(self.path, file.attrs["format_version"])
                yield file
        except (OSError, KeyError, RuntimeError, OverflowError) as error:
            if getattr(error, "errno", None):
                raise UserError(f"{self.path} cannot be read: {error}") from None
            raise DamagedStreamError(f"{self.path} is damaged ({error}). Delete it, and run again.") from None


def open_stream(path: Path) -> Stream:
    return Stream(StreamFile(path))


def _values(dataset: h5py.Dataset, rows: range) -> np.ndarray:
    if rows.step < 0:
        return _values(dataset, rows[::-1])[::-1]
    values = dataset[rows.start : rows.stop : rows.step] if rows else dataset[:0]
    if "int8_bound" in dataset.attrs:
        return dequantise(values.astype(np.float32), float(dataset.attrs["int8_bound"]))
    return values
