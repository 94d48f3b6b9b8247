"""Reading one stream's file."""

import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from reelmill.errors import DamagedStreamError, UnreadableStreamError
from reelmill.store.layout import check_format
from reelmill.store.packs import open_file
from reelmill.store.stream import Stream, rows_within
from reelmill.streams import dequantise


@dataclass(frozen=True)
class StreamFile:
    path: Path

    def read(self, column: str, slices: tuple[slice, ...]) -> np.ndarray:
        with open_hdf5(self.path) as file:
            if column == "valid" and column not in file:
                return np.ones(len(rows_within(len(file["data"]), slices)), bool)
            dataset = file[column]
            return _values(dataset, rows_within(len(dataset), slices))

    def shape(self) -> tuple[int, ...]:
        with open_hdf5(self.path) as file:
            return file["data"].shape

    def notes(self, name: str) -> Any:
        with open_hdf5(self.path) as file:
            return json.loads(file.attrs[name])


@contextmanager
def open_hdf5(path: Path, raw: IO[bytes] | None = None) -> Iterator[h5py.File]:
    """From `raw`, or else from wherever `path` is now: loose or in a pack."""
    try:
        # Through a file object HDF5 takes no lock, and does not mind how else the process has opened the file.
        with raw or open_file(path) as source, h5py.File(source, "r", rdcc_nbytes=0) as file:
            check_format(path, file.attrs["format_version"])
            yield file
    except (OSError, KeyError, RuntimeError, OverflowError) as error:
        # The block may also be writing another file.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        if getattr(error, "errno", None):
            raise UnreadableStreamError(f"{path} cannot be read: {error}") from None
        raise DamagedStreamError(path, error) from None


def open_stream(path: Path) -> Stream:
    return Stream(StreamFile(path))


def _values(dataset: h5py.Dataset, rows: range) -> np.ndarray:
    if rows.step < 0:
        return _values(dataset, rows[::-1])[::-1]
    values = dataset[rows.start : rows.stop : rows.step] if rows else dataset[:0]
    if "int8_bound" in dataset.attrs:
        return dequantise(values.astype(np.float32), float(dataset.attrs["int8_bound"]))
    return values
