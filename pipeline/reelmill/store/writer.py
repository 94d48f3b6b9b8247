"""Writing one stream's file."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from reelmill.files import publish, temporary_name
from reelmill.store.layout import FORMAT_VERSION
from reelmill.streams import Rows, to_numpy

CHUNK_BYTES = 65_536
GZIP_LEVEL = 1
# HDF5 1.10's layout has checksums on its own structures.
HDF5_LAYOUT = ("v110", "v110")


class StreamWriter:
    """Appends rows under a temporary name. Only `commit` makes the file visible."""

    def __init__(self, path: Path, int8_bound: float | None, compress: bool) -> None:
        self._path, self._temporary = path, temporary_name(path)
        self._int8_bound, self._compress = int8_bound, compress
        self._file = h5py.File(self._temporary, "x", libver=HDF5_LAYOUT, locking=False, rdcc_nbytes=0)
        self._waiting: dict[str, list[np.ndarray]] = defaultdict(list)
        self._waiting_bytes = Counter[str]()

    def append(self, rows: Rows, valid: np.ndarray | None = None) -> None:
        """With an `int8_bound`, `rows.data` holds the codes."""
        data = to_numpy(rows.data)
        columns = vars(rows) | {"data": data.astype(np.int8) if self._int8_bound else data}
        for name, values in (columns if valid is None else columns | {"valid": valid}).items():
            self._waiting[name].append(values)
            self._waiting_bytes[name] += values.nbytes
            if self._waiting_bytes[name] >= CHUNK_BYTES:
                self._flush(name)

    def commit(self, recipe: list[dict[str, Any]], provenance: dict[str, Any]) -> int:
        """Return the file's size in bytes."""
        for name in self._waiting:
            self._flush(name)
        self._file.attrs["format_version"] = FORMAT_VERSION
        # Fixed-length text lies in the checksummed header; variable-length text does not.
        self._file.attrs["recipe"] = np.bytes_(json.dumps(recipe))
        self._file.attrs["provenance"] = np.bytes_(json.dumps(provenance))
        if self._int8_bound:
            self._file["data"].attrs["int8_bound"] = self._int8_bound
        self._file.close()
        size_bytes = self._temporary.stat().st_size
        publish(self._temporary, self._path)
        return size_bytes

    def discard(self) -> None:
        """Leave nothing behind. Harmless after `commit`."""
        self._temporary.unlink(missing_ok=True)
        self._file.close()

    def _flush(self, name: str) -> None:
        if not self._waiting[name]:
            return
        values = np.concatenate(self._waiting[name])
        self._waiting[name], self._waiting_bytes[name] = [], 0
        if name not in self._file:
            # A short stream gets one chunk of exactly its size.
            chunk_rows = min(max(1, CHUNK_BYTES // values[:1].nbytes), len(values))
            self._file.create_dataset(
                name,
                shape=(0, *values.shape[1:]),
                maxshape=(None, *values.shape[1:]),
                chunks=(chunk_rows, *values.shape[1:]),
                dtype=values.dtype,
                compression=GZIP_LEVEL if self._compress and name == "data" else None,
                fletcher32=True,
            )
        dataset = self._file[name]
        dataset.resize(len(dataset) + len(values), axis=0)
        dataset[-len(values) :] = values
