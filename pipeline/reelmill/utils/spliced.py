"""Parts of files, read as one file: the parts of a split archive, or one entry of a pack."""

import io
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from reelmill.storage.remote import Seekable

OpenPart = Callable[[Path], Any]


class Extent(NamedTuple):
    path: Path
    offset: int
    size_bytes: int


class Spliced(Seekable):
    """It opens the first part at once, and holds one open at a time."""

    def __init__(self, extents: Sequence[Extent], open_part: OpenPart) -> None:
        self._extents = extents
        self._starts = [0, *accumulate(extent.size_bytes for extent in extents)]
        super().__init__(self._starts[-1])
        self._open_part = open_part
        self._open_index = 0
        self._file = None
        self._file = open_part(extents[0].path)

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._starts, self.position) - 1
        if index == len(self._extents):
            return 0
        assert self._file
        if index != self._open_index:
            self._file.close()
            self._file = self._open_part(self._extents[index].path)
            self._open_index = index
        self._file.seek(self._extents[index].offset + self.position - self._starts[index])
        count = self._file.readinto(memoryview(buffer)[: self._starts[index + 1] - self.position]) or 0
        self.position += count
        return count

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()


def open_spliced(extents: Sequence[Extent], open_part: OpenPart) -> io.BufferedReader:
    return io.BufferedReader(Spliced(extents, open_part))
