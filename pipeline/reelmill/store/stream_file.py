"""Reading one stream's file.

Every read opens the file anew, so it uses h5py's low-level calls: the high-level ones cost more than a short read.
"""

import errno
import json
import math
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5f, h5fd, h5p, h5s, h5t

from reelmill.errors import DamagedStreamError, StorageError, UnreadableStreamError
from reelmill.store.layout import check_format
from reelmill.store.packs import open_file
from reelmill.store.stream import Stream, rows_within
from reelmill.streams import dequantise

# Below this, one read of the whole file is quicker than HDF5's many small ones.
MAX_READ_AT_ONCE_BYTES = 200_000
_IMAGE_NUMBERS = count()
# Naming the type saves h5py from working it out.
FLOAT64 = h5t.NATIVE_DOUBLE


@dataclass(frozen=True)
class StreamFile:
    path: Path

    def read(self, column: str, slices: tuple[slice, ...]) -> np.ndarray:
        with _open_id(self.path) as file:
            if column == "valid" and b"valid" not in file:
                return np.ones(len(rows_within(h5d.open(file, b"data").shape[0], slices)), bool)
            return _column(h5d.open(file, column.encode()), slices)

    def overview(self, max_data_bytes: int) -> dict[str, Any]:
        with _open_id(self.path) as file:
            data = h5d.open(file, b"data")
            shape = data.shape
            found: dict[str, Any] = {"shape": shape}
            rows = h5s.create_simple(shape[:1])
            for column in ("start_seconds", "end_seconds"):
                found[column] = np.empty(shape[0])
                h5d.open(file, column.encode()).read(rows, h5s.ALL, found[column], FLOAT64)
            if 4 * math.prod(shape) <= max_data_bytes:
                found["data"] = _column(data, ())
            return found

    def shape(self) -> tuple[int, ...]:
        with _open_id(self.path) as file:
            return h5d.open(file, b"data").shape

    def notes(self, name: str) -> Any:
        with open_hdf5(self.path) as file:
            return json.loads(file.attrs[name])


def open_stream(path: Path) -> Stream:
    return Stream(StreamFile(path))


@contextmanager
def open_hdf5(path: Path, raw: IO[bytes] | None = None) -> Iterator[h5py.File]:
    """From `raw`, or else from wherever `path` is now: loose or in a pack."""
    with _open_id(path, raw) as file:
        yield h5py.File(file)


@contextmanager
def _open_id(path: Path, raw: IO[bytes] | None = None) -> Iterator[h5f.FileID]:
    try:
        with raw or open_file(path) as source, closing(_opened(path, source)) as file:
            check_format(path, int(_number(file, b"format_version")))
            yield file
    except StorageError:
        raise
    except (OSError, KeyError, RuntimeError, OverflowError) as error:
        # The block may also be writing another file.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        if getattr(error, "errno", None):
            raise UnreadableStreamError(f"{path} cannot be read: {error}") from None
        raise DamagedStreamError(path, error) from None


def _opened(path: Path, source: IO[bytes]) -> h5f.FileID:
    """Either way HDF5 takes no lock, and does not mind how else the process has opened the file."""
    access = h5p.create(h5p.FILE_ACCESS)
    name = str(path)
    if source.seek(0, os.SEEK_END) <= MAX_READ_AT_ONCE_BYTES:
        source.seek(0)
        access.set_fapl_core(backing_store=False)
        access.set_file_image(source.read())
        # HDF5 refuses the name of a file that exists, or of an image that is open.
        name += f":{next(_IMAGE_NUMBERS)}"
    else:
        access.set_fileobj_driver(h5fd.fileobj_driver, source)
    access.set_fclose_degree(h5f.CLOSE_STRONG)
    access.set_cache(0, 0, 0, 0)
    return h5f.open(os.fsencode(name), h5f.ACC_RDONLY, access)


def _number(owner: h5f.FileID | h5d.DatasetID, attribute: bytes) -> float:
    value = np.empty(())
    h5a.open(owner, attribute).read(value, FLOAT64)
    return float(value)


def _column(dataset: h5d.DatasetID, slices: tuple[slice, ...]) -> np.ndarray:
    values = _values(dataset, slices)
    if h5a.exists(dataset, b"int8_bound"):
        return dequantise(values.astype(np.float32), _number(dataset, b"int8_bound"))
    return values


def _values(dataset: h5d.DatasetID, slices: tuple[slice, ...]) -> np.ndarray:
    space = dataset.get_space()
    length, *row_shape = space.shape
    rows = rows_within(length, slices)
    values = np.empty((len(rows), *row_shape), dataset.dtype)
    if rows and not slices:
        dataset.read(space, space, values)
    elif rows:
        start = (min(rows[0], rows[-1]), *[0] * len(row_shape))
        space.select_hyperslab(start, values.shape, (abs(rows.step), *[1] * len(row_shape)))
        dataset.read(h5s.create_simple(values.shape), space, values)
    return values if rows.step > 0 else values[::-1]
