"""Putting streams of different rates and lengths on one timeline."""

from dataclasses import dataclass

import numpy as np

from reelmill.store.stream import Stream
from reelmill.windows import SideRows


@dataclass(frozen=True)
class Aligned:
    """Each stream's (T, ...) `data`, and its (T,) `valid`. Rows are zeros and not valid where a stream has none."""

    start_seconds: np.ndarray
    end_seconds: np.ndarray
    data: dict[str, np.ndarray]
    valid: dict[str, np.ndarray]


class Timeline:
    """Finds a stream's row for any time."""

    def __init__(self, starts: np.ndarray, ends: np.ndarray) -> None:
        self._starts = starts
        self._ends = ends
        self._middles = (starts + ends) / 2
        self._borders = (self._middles[:-1] + self._middles[1:]) / 2
        # A row that samples a moment, as every eighth frame does, stands for the time until its usual neighbour.
        self._reach = np.median(np.diff(self._middles)) / 2 + 1e-6 if len(starts) > 1 else 0
        self._is_sparse = len(starts) > 1 and 2 * self._reach > 1.9 * np.median(ends - starts)

    def rows_at(self, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each time, the row whose middle is nearest, and whether that row covers the time."""
        rows = np.searchsorted(self._borders, seconds)
        covers = self._covers(rows, seconds)
        if self._is_sparse:
            return rows, covers | (np.abs(seconds - self._middles[rows]) <= self._reach)
        # With rows of unequal length, the nearest middle may belong to the neighbour of the row that covers it.
        latest = (np.searchsorted(self._starts, seconds, side="right") - 1).clip(0)
        latest_covers = ~covers & self._covers(latest, seconds)
        return np.where(latest_covers, latest, rows), covers | latest_covers

    def _covers(self, rows: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        return (self._starts[rows] <= seconds) & (seconds <= self._ends[rows])


def rows_at(seconds: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return Timeline(starts, ends).rows_at(seconds)


class Sampler:
    """Reads a stream at another stream's times."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._timeline = Timeline(stream.start_seconds, stream.end_seconds)

    def at(self, seconds: np.ndarray) -> SideRows:
        rows, is_covered = self._timeline.rows_at(seconds)
        data = self._stream.take(rows)
        data[~is_covered] = 0
        return SideRows(data, is_covered & self._stream.valid[rows])


def align(streams: dict[str, Stream], rate: float | None = None) -> Aligned:
    """On the first timed stream's rows, or at `rate` rows a second until the last stream ends."""
    timed = [stream for stream in streams.values() if np.isfinite(stream.end_seconds[-1])] or list(streams.values())
    starts = timed[0].start_seconds
    ends = timed[0].end_seconds
    if rate is not None and np.isfinite(ends[-1]):
        if rate <= 0:
            raise ValueError(f"rate should be above 0, not {rate}.")
        edges = np.arange(max(1, round(max(stream.end_seconds[-1] for stream in timed) * rate)) + 1) / rate
        starts = edges[:-1]
        ends = edges[1:]
    aligned = Aligned(starts, ends, {}, {})
    for name, stream in streams.items():
        rows = Sampler(stream).at((starts + ends) / 2)
        aligned.data[name] = rows.data
        aligned.valid[name] = rows.valid
    return aligned
