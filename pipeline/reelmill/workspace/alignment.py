"""Putting streams of different rates and lengths on one timeline."""

from dataclasses import dataclass

import numpy as np

from reelmill.store.stream import Stream


@dataclass(frozen=True)
class Aligned:
    """Each stream's (T, ...) `data`, and its (T,) `valid`. Rows are zeros and not valid where a stream has none."""

    start_seconds: np.ndarray
    end_seconds: np.ndarray
    data: dict[str, np.ndarray]
    valid: dict[str, np.ndarray]


def rows_at(seconds: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each time, the row whose middle is nearest, and whether that row covers the time."""
    middles = (starts + ends) / 2
    # A row that samples a moment, as every eighth frame does, stands for the time until its usual neighbour.
    reach = np.median(np.diff(middles)) / 2 + 1e-6 if len(middles) > 1 else 0
    is_sparse = len(middles) > 1 and 2 * reach > 1.9 * np.median(ends - starts)
    rows = np.searchsorted((middles[:-1] + middles[1:]) / 2, seconds)
    covers = (starts[rows] <= seconds) & (seconds <= ends[rows])
    if is_sparse:
        return rows, covers | (np.abs(seconds - middles[rows]) <= reach)
    # With rows of unequal length, the nearest middle may belong to the neighbour of the row that covers it.
    latest = (np.searchsorted(starts, seconds, side="right") - 1).clip(0)
    latest_covers = ~covers & (starts[latest] <= seconds) & (seconds <= ends[latest])
    return np.where(latest_covers, latest, rows), covers | latest_covers


def align(streams: dict[str, Stream], rate: float | None = None) -> Aligned:
    """On the first timed stream's rows, or at `rate` rows a second until the last stream ends."""
    timed = [stream for stream in streams.values() if np.isfinite(stream.end_seconds[-1])] or list(streams.values())
    starts, ends = timed[0].start_seconds, timed[0].end_seconds
    if rate is not None and np.isfinite(ends[-1]):
        if rate <= 0:
            raise ValueError(f"rate should be above 0, not {rate}.")
        edges = np.arange(max(1, round(max(stream.end_seconds[-1] for stream in timed) * rate)) + 1) / rate
        starts, ends = edges[:-1], edges[1:]
    aligned = Aligned(starts, ends, {}, {})
    for name, stream in streams.items():
        rows, covered = rows_at((starts + ends) / 2, stream.start_seconds, stream.end_seconds)
        aligned.data[name], aligned.valid[name] = stream.take(rows), covered & stream.valid[rows]
        aligned.data[name][~covered] = 0
    return aligned
