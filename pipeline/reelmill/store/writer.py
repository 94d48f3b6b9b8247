"""Writing one stream's file."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from h5py import h5s

from reelmill.store.layout import FORMAT_VERSION
from reelmill.store.stream import Provenance, RecipeStep
from reelmill.streams import Rows, to_numpy
from reelmill.utils.files import publish, temporary_name

CHUNK_BYTES = 65_536
GZIP_LEVEL = 1
# HDF5 1.10's layout has checksums on its own structures.
HDF5_LAYOUT = ("v110", "v110")


class Encoding(NamedTuple):
    # From the shape of a row, for a stream that is stored in one byte a value.
    int8_bound: Callable[[tuple[int, ...]], float | None] = lambda row_shape: None
    is_compressed: bool = False


class StreamWriter:
    """Appends rows under a temporary name. Only `commit` makes the file visible."""

    def __init__(self, path: Path, encoding: Encoding, temp_folder: Path | None = None) -> None:
        self.path = path
        self._temporary = temporary_name(path, temp_folder)
        self._encoding = encoding
        self._file = h5py.File(self._temporary, "x", libver=HDF5_LAYOUT, locking=False, rdcc_nbytes=0)
        self._columns: dict[str, h5py.Dataset] = {}
        self._waiting: dict[str, list[np.ndarray]] = defaultdict(list)
        self._waiting_bytes = Counter[str]()

    def append(self, rows: Rows, valid: np.ndarray | None = None) -> None:
        """With an `int8_bound`, `rows.data` holds the codes."""
        data = to_numpy(rows.data)
        columns = vars(rows) | {"data": data.astype(np.int8) if self._encoding.int8_bound(data.shape[1:]) else data}
        for name, values in (columns if valid is None else columns | {"valid": valid}).items():
            self._add(name, values)

    def append_file(self, file: h5py.File, first_row: int) -> None:
        """Copy another file of the same stream. Pictures are copied as they are, without compressing them again."""
        for name, source in file.items():
            has_row_chunks = 2 * source[:1].nbytes > CHUNK_BYTES
            for row in range(first_row, len(source), source.chunks[0]):
                # Reading checks the checksum.
                values = source[row : row + source.chunks[0]]
                if has_row_chunks:
                    target = self._grown(name, values)
                    zeros = (0,) * (source.ndim - 1)
                    target.id.write_direct_chunk(
                        (len(target) - 1, *zeros), source.id.read_direct_chunk((row, *zeros))[1]
                    )
                else:
                    self._add(name, values)

    def commit(
        self, recipe: list[RecipeStep], provenance: Provenance | None, publish: Callable[[Path, Path], None] = publish
    ) -> int:
        """Return the file's size in bytes."""
        for name in self._waiting:
            self._flush(name)
        self._file.attrs["format_version"] = FORMAT_VERSION
        # Fixed-length text lies in the checksummed header; variable-length text does not.
        self._file.attrs["recipe"] = np.bytes_(json.dumps(recipe))
        self._file.attrs["provenance"] = np.bytes_(json.dumps(provenance or {}))
        if bound := self._encoding.int8_bound(self._columns["data"].shape[1:]):
            self._columns["data"].attrs["int8_bound"] = bound
        try:
            self._file.close()
        except RuntimeError as error:
            raise OSError(error) from None
        size_bytes = self._temporary.stat().st_size
        publish(self._temporary, self.path)
        return size_bytes

    def discard(self) -> None:
        """Leave nothing behind. Harmless after `commit`."""
        with suppress(OSError):
            self._temporary.unlink()
        with suppress(OSError, RuntimeError):
            self._file.close()

    def _add(self, name: str, values: np.ndarray) -> None:
        self._waiting[name].append(values)
        self._waiting_bytes[name] += values.nbytes
        if self._waiting_bytes[name] >= CHUNK_BYTES:
            self._flush(name)

    def _flush(self, name: str) -> None:
        if self._waiting[name]:
            values = np.concatenate(self._waiting[name])
            self._waiting[name] = []
            self._waiting_bytes[name] = 0
            column = self._grown(name, values)
            # h5py's own assignment costs more than writing a short stream.
            place = column.id.get_space()
            place.select_hyperslab((place.shape[0] - len(values), *[0] * (values.ndim - 1)), values.shape)
            column.id.write(h5s.create_simple(values.shape), place, np.ascontiguousarray(values))

    def _grown(self, name: str, values: np.ndarray) -> h5py.Dataset:
        """The column, with room for these rows at its end."""
        if (dataset := self._columns.get(name)) is not None:
            dataset.resize(len(dataset) + len(values), axis=0)
            return dataset
        # A short stream gets one chunk of exactly its size.
        chunk_rows = min(max(1, CHUNK_BYTES // values[:1].nbytes), len(values))
        self._columns[name] = self._file.create_dataset(
            name,
            shape=values.shape,
            maxshape=(None, *values.shape[1:]),
            chunks=(chunk_rows, *values.shape[1:]),
            dtype=values.dtype,
            compression=GZIP_LEVEL if self._encoding.is_compressed and name == "data" else None,
            fletcher32=True,
        )
        return self._columns[name]
