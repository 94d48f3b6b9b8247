"""Parts of files, read as one file: the parts of a split archive, or one entry of a pack."""

import io
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple


class Extent(NamedTuple):
    path: Path
    offset: int
    size_bytes: int


class Spliced(io.RawIOBase):
    """It opens the first part at once, and holds one open at a time."""

    def __init__(self, extents: Sequence[Extent]) -> None:
        self._extents = extents
        self._starts = [0, *accumulate(extent.size_bytes for extent in extents)]
        self._position = self._open_index = 0
        self._file: io.FileIO | None = None
        self._file = io.FileIO(extents[0].path)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._starts[-1])[whence]
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index == len(self._extents):
            return 0
        assert self._file
        if index != self._open_index:
            self._file.close()
            self._file = io.FileIO(self._extents[index].path)
            self._open_index = index
        self._file.seek(self._extents[index].offset + self._position - self._starts[index])
        count = self._file.readinto(memoryview(buffer)[: self._starts[index + 1] - self._position]) or 0
        self._position += count
        return count

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()


def open_spliced(extents: Sequence[Extent]) -> io.BufferedReader:
    return io.BufferedReader(Spliced(extents))
