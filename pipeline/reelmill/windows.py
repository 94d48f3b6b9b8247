"""Sliding a window over a stream that arrives in blocks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from reelmill.streams import Array, Rows

# Large frames go in smaller batches than the operator asks for: ten of 1080p fill a device as 256 small ones do.
MAX_BATCH_VALUES = 2**26


@dataclass(frozen=True)
class Window:
    """Which input rows make each output row. For N input rows:

    - `drop`: (N - size) // stride + 1 rows, each spanning its window. The tail is dropped.
    - `center`: ceil(N / stride) rows, each centred on an input row and timed like it. Both ends are padded.
    - `repeat`: N rows at stride 1, each timed like its window's first row. The last result fills the tail.
    - `ahead`: N rows at stride 1, each timed like its window's first row, and only padded if that row is.

    Padding repeats the nearest row. A stream shorter than the window is padded to one window.
    """

    size: int = 1
    stride: int = 1
    edges: Literal["drop", "center", "repeat", "ahead"] = "drop"

    def first_input(self, row: int) -> int:
        """The first input row that this output row needs. It is negative where the window starts in the padding."""
        return row * self.stride - (self.size // 2 if self.edges == "center" else 0)


@dataclass(frozen=True)
class SideRows:
    """A side input's rows, one for each of `Windows.rows`: the one that is under way at that row's middle.

    `data` is (rows, ...). `valid` is (rows,), and false where the side input has nothing, and `data` is zeros.
    Index both by `Windows.indices` to get (windows, size, ...).
    """

    data: np.ndarray
    valid: np.ndarray


@dataclass(frozen=True)
class Windows:
    """A batch of windows. Overlapping windows share `rows`; `indices` is (windows, size), and points into them."""

    rows: list[Array]
    indices: np.ndarray
    # How many windows of the stream came before.
    start: int = 0
    # By the name of the setting that names the side input.
    side: dict[str, SideRows] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, part: slice) -> "Windows":
        used, indices = np.unique(self.indices[part], return_inverse=True)
        side = {name: SideRows(rows.data[used], rows.valid[used]) for name, rows in self.side.items()}
        return Windows([self.rows[index] for index in used], indices, self.start + part.indices(len(self))[0], side)

    def stack(self) -> np.ndarray:
        """(windows, size, ...)."""
        return np.stack(self.rows)[self.indices]


class Batch(NamedTuple):
    """Windows, and the rows to make of them. Where there are more rows than windows, the last result repeats."""

    windows: Windows
    # The middle of each of the windows' input rows.
    input_seconds: np.ndarray
    start_seconds: np.ndarray
    end_seconds: np.ndarray
    padded: np.ndarray


class _Row(NamedTuple):
    data: Array
    start_seconds: float
    end_seconds: float
    padded: bool


class Slider:
    """Cuts one stream into batches, holding only the rows that windows still need.

    The batches do not depend on how the stream was cut into blocks. For a part of a stream, rows arrive from
    `first_input` on, and windows are made from `first_window` on.
    """

    def __init__(self, window: Window, batch_size: int, first_input: int = 0, first_window: int = 0) -> None:
        self._window = window
        self._batch_size = batch_size
        self._lead = -window.first_input(0)
        self._held: dict[int, _Row] = {}
        self._rows_seen = first_input
        self._windows_done = first_window

    def push(self, rows: Rows) -> Iterator[Batch]:
        size = self._window.size
        stride = self._window.stride
        new_values_a_window = min(size, stride) * math.prod(rows.data.shape[1:])
        self._batch_size = min(self._batch_size, max(1, MAX_BATCH_VALUES // new_values_a_window))
        first_needed = self._window.first_input(self._windows_done)
        for row in map(_Row, rows.data, rows.start_seconds, rows.end_seconds, rows.padded):
            if self._rows_seen >= first_needed and (self._rows_seen + self._lead) % stride < size:
                self._held[self._rows_seen] = row
            self._rows_seen += 1
        whole = (self._rows_seen + self._lead - size) // stride + 1
        # `repeat` keeps one window back, so that the last batch has a result to repeat.
        while whole - (self._window.edges == "repeat") >= self._windows_done + self._batch_size:
            yield self._take(self._batch_size)

    def finish(self) -> Iterator[Batch]:
        size = self._window.size
        stride = self._window.stride
        edges = self._window.edges
        if edges in ("center", "ahead"):
            total = -(-self._rows_seen // stride)
        else:
            total = max((self._rows_seen - size) // stride + 1, 1)
        while self._held and (left := total - self._windows_done) > 0:
            is_last = left <= self._batch_size
            repeats = self._rows_seen - total if is_last and edges == "repeat" else 0
            yield self._take(min(left, self._batch_size), repeats)

    def _take(self, count: int, repeats: int = 0) -> Batch:
        window = self._window
        held = self._held
        anchors = (self._windows_done + np.arange(count + repeats)) * window.stride
        wanted = anchors[:count, None] - self._lead + np.arange(window.size)
        positions = wanted.clip(0, self._rows_seen - 1)
        used, indices = np.unique(positions, return_inverse=True)
        is_padding = (positions != wanted) | np.array([held[position].padded for position in used])[indices]
        padded = is_padding[:, 0] if window.edges == "ahead" else is_padding.any(axis=1)
        lasts = positions[:, -1] if window.edges == "drop" else anchors
        batch = Batch(
            Windows([held[position].data for position in used], indices, self._windows_done),
            np.array([(held[position].start_seconds + held[position].end_seconds) / 2 for position in used]),
            np.array([held[position].start_seconds for position in anchors.tolist()]),
            np.array([held[position].end_seconds for position in lasts.tolist()]),
            np.pad(padded, (0, repeats), mode="edge"),
        )
        self._windows_done += count
        first_needed = window.first_input(self._windows_done)
        self._held = {position: row for position, row in held.items() if position >= first_needed}
        return batch
