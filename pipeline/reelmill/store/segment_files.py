"""A long stream while it is being made: a file for each finished segment, and a mark for where it ends."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count

import numpy as np

from reelmill.store.layout import Store
from reelmill.store.stream import Provenance, RecipeStep
from reelmill.store.stream_file import open_hdf5
from reelmill.store.writer import Encoding, StreamWriter
from reelmill.streams import Rows
from reelmill.utils.files import names_in, read_json, remove_files, remove_if_empty, write_json

# FIRST-STOP.h5 holds those rows. N.json holds the provenance, and says that the stream has at most N rows.
SEGMENT_NAME = re.compile(r"(\d+)-(\d+)\.h5|(\d+)\.json")


@dataclass
class SegmentFiles:
    store: Store
    key: str
    content: str

    def __post_init__(self) -> None:
        self.folder = self.store.segments_folder(self.key, self.content)
        self._names = [match for name in names_in(self.folder) if (match := SEGMENT_NAME.fullmatch(name))]
        self._spans = sorted((int(match[1]), int(match[2])) for match in self._names if match[1])
        self.most_rows = min((int(match[3]) for match in self._names if match[3]), default=None)

    def reach(self, row: int) -> int:
        """The first row from this one on that no part holds. Runs with other segments may have left overlaps."""
        for first, stop in self._spans:
            row = max(row, stop) if first <= row else row
        return row

    def hold(self, first: int, stop: int | None) -> bool:
        """Without a `stop`, up to the end."""
        ends = [end for end in (stop, self.most_rows) if end is not None]
        return bool(ends) and self.reach(first) >= min(ends)

    def join(self, recipe: list[RecipeStep], encoding: Encoding, beat: Callable[[], None]) -> None:
        provenance = read_json(self.folder / f"{self.most_rows}.json")
        rows = 0
        valid = []
        with ExitStack() as stack:
            with self.store.writing():
                writer = StreamWriter(self.store.stream(self.key, self.content), encoding, self.store.temp_folder)
            stack.callback(writer.discard)
            for first, stop in self._spans:
                if first <= rows < stop:
                    with self.store.writing(), open_hdf5(self.folder / f"{first}-{stop}.h5") as file:
                        writer.append_file(file, rows - first)
                        valid += [int(file["valid"][rows - first :].sum())] if "valid" in file else []
                    rows = stop
                    beat()
            with self.store.writing():
                writer.commit(recipe, provenance | {"coverage": (sum(valid), rows) if valid else None})

    def remove(self) -> None:
        remove_files([self.folder / match[0] for match in self._names])
        remove_if_empty(self.folder, self.folder.parent)


class SegmentWriter:
    """Writes one stage's rows of some segments, and commits each segment as soon as it is whole."""

    def __init__(
        self,
        parts: SegmentFiles,
        encoding: Encoding,
        boundary: Callable[[int], int],
        first_segment: int,
        stop_segment: int | None,
        arriving_row: int,
        confirm: Callable[[], None],
    ) -> None:
        """`boundary` gives a segment's first row. Rows arrive from `arriving_row` on, which may be earlier."""
        self._parts = parts
        self._encoding = encoding
        self._confirm = confirm
        self._arriving = arriving_row
        self._boundaries = map(boundary, count(first_segment + 1))
        self._first = self._written = self._next_boundary = boundary(first_segment)
        self._stop = np.inf if stop_segment is None else boundary(stop_segment)
        self._writer: StreamWriter | None = None
        self._size_bytes = 0

    @property
    def is_full(self) -> bool:
        return self._written >= self._stop

    def append(self, rows: Rows, valid: np.ndarray | None = None) -> None:
        origin = self._arriving
        self._arriving += len(rows)
        while self._written < self._arriving and not self.is_full:
            while self._next_boundary <= self._written:
                self._next_boundary = next(self._boundaries)
            stop = min(self._next_boundary, self._arriving)
            part = slice(self._written - origin, stop - origin)
            self._writer = self._writer or StreamWriter(
                self._parts.folder / "part.h5", self._encoding, self._parts.store.temp_folder
            )
            self._writer.append(rows[part], None if valid is None else valid[part])
            self._written = stop
            if stop == self._next_boundary:
                self._commit_part()

    def commit(self, recipe: list[RecipeStep], provenance: Provenance, *_: object) -> int:
        """The stream has ended. Return the bytes written. The mark comes last, so the parts are published at once."""
        self._commit_part()
        write_json(self._parts.folder / f"{max(self._written, self._arriving)}.json", provenance)
        return self._size_bytes

    def discard(self) -> None:
        if self._writer:
            self._writer.discard()

    def _commit_part(self) -> None:
        if self._writer:
            self._confirm()
            self._writer.path = self._parts.folder / f"{self._first}-{self._written}.h5"
            self._size_bytes += self._writer.commit([], None)
            self._writer = None
            self._first = self._written
