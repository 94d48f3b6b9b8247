"""The entries of all a stage's packs as one table. zipfile would take seconds and a gigabyte for a million."""

import os
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from reelmill.storage.cache import open_stored
from reelmill.store.pack_files import Entry, indexes, read_index
from reelmill.utils.digests import DIGEST_BYTES, SortedDigests, as_digests

FILE_NAME = re.compile(r"[0-9a-f]{64}\.(h5|json)")
ROW = np.dtype([("digest", "u1", DIGEST_BYTES), ("is_absence", "?"), ("offset", "i8"), ("size", "i8")])
# The end of a zip file: a signature, and the size and the offset of its directory.
END = struct.Struct("<4s8xII2x")
RECORD_BYTES = 46
RECORDS_AT_ONCE = 4096


def _record_type(suffix: bytes) -> np.dtype:
    """An entry of a zip file's directory that has such a name, and nothing after it."""
    fields: Any = {
        "signature": ("S4", 0),
        "size": ("<u4", 24),
        "name_length": ("<u2", 28),
        "other_lengths": ("<u4", 30),
        "offset": ("<u4", 42),
        "content": ("S64", RECORD_BYTES),
        "suffix": (f"S{len(suffix)}", RECORD_BYTES + 64),
    }
    return np.dtype(fields)


RECORD_TYPES = {suffix: _record_type(suffix) for suffix in (b".h5", b".json")}


def read_rows(pack: Path) -> np.ndarray:
    """Empty for a damaged pack."""
    try:
        return _plain_rows(pack)
    except (ValueError, struct.error):
        entries = [entry for entry in read_index(pack).values() if FILE_NAME.fullmatch(entry.name)]
        rows = [
            (as_digests([e.name[:64]])[0], e.name.endswith(".json"), e.header_offset, e.size_bytes) for e in entries
        ]
        return np.array(rows, ROW)


def _plain_rows(pack: Path) -> np.ndarray:
    """Raise `ValueError` unless it is just as `write_pack` leaves one of under 2 GB."""
    with open_stored(pack) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - END.size))
        signature, size_bytes, offset = END.unpack(file.read(END.size))
        if signature != b"PK\5\6" or offset + size_bytes > file.tell():
            raise ValueError
        file.seek(offset)
        directory = memoryview(file.read(size_bytes))
    parts = [np.zeros(0, ROW)]
    while directory:
        suffix = b".h5" if directory[RECORD_BYTES + 64 : RECORD_BYTES + 67] == b".h5" else b".json"
        records = _leading_records(directory, suffix)
        rows = np.zeros(len(records), ROW)
        rows["digest"] = as_digests([records["content"].tobytes().decode()])
        rows["is_absence"] = suffix == b".json"
        rows["offset"] = records["offset"]
        rows["size"] = records["size"]
        parts.append(rows)
        directory = directory[records.nbytes :]
    return np.concatenate(parts)


def _leading_records(directory: memoryview, suffix: bytes) -> np.ndarray:
    kind = RECORD_TYPES[suffix]
    records = np.frombuffer(directory, kind, min(len(directory) // kind.itemsize, RECORDS_AT_ONCE))
    is_alike = (records["signature"] == b"PK\1\2") & (records["suffix"] == suffix)
    is_alike &= (records["name_length"] == 64 + len(suffix)) & (records["other_lengths"] == 0)
    if not is_alike[:1].any():
        raise ValueError
    return records if is_alike.all() else records[: is_alike.argmin()]


class PackTable:
    """As of when it was made."""

    _rows_by_pack: dict[Path, np.ndarray]
    _sorted: SortedDigests | None

    def __init__(self, stage_folder: Path, earlier: "PackTable | None" = None) -> None:
        """Packs never change, and no name is used twice, so those of an `earlier` table are not read again."""
        known = earlier._rows_by_pack if earlier else {}
        self._rows_by_pack = indexes(stage_folder, lambda pack: known[pack] if pack in known else read_rows(pack))
        self.packs = list(self._rows_by_pack)
        self._starts = np.cumsum([0, *map(len, self._rows_by_pack.values())])
        self._sorted = earlier._sorted if earlier and earlier.packs == self.packs else None

    def digests(self, are_absences: bool) -> np.ndarray:
        parts = (rows["digest"][rows["is_absence"] == are_absences] for rows in self._rows_by_pack.values())
        return np.concatenate([as_digests([]), *parts])

    def find(self, name: str) -> Entry | None:
        if not self._starts[-1]:
            return None
        if self._sorted is None:
            self._sorted = SortedDigests(np.concatenate([rows["digest"] for rows in self._rows_by_pack.values()]))
        (place,) = self._sorted.rows_of(as_digests([name[:64]]))
        if place < 0:
            return None
        number = int(np.searchsorted(self._starts, self._sorted.order[place], side="right")) - 1
        pack = self.packs[number]
        row = self._rows_by_pack[pack][self._sorted.order[place] - self._starts[number]]
        is_same_kind = row["is_absence"] == name.endswith(".json")
        return Entry(pack, name, int(row["offset"]), int(row["size"])) if is_same_kind else None
