"""Bilinear resizing between pyramid levels, with OpenCV's pixel centres."""

import numpy as np

from reelmill_extractors.simd import kernel


def _taps(source_size: int, target_size: int, step: float | None) -> tuple[np.ndarray, np.ndarray]:
    positions = (np.arange(target_size) + 0.5) * (step or source_size / target_size) - 0.5
    fractions, wholes = np.modf(positions.clip(0, source_size - 1))
    return wholes.astype(np.uint32), fractions.astype(np.float32)


@kernel
def _resize(
    source: np.ndarray,
    target: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray],
    columns: tuple[np.ndarray, np.ndarray],
    line: np.ndarray,
) -> None:
    tops, downs = rows
    lefts, rights = columns
    for y in range(len(tops)):
        upper = source[tops[y]]
        lower = source[min(tops[y] + 1, len(source) - 1)]
        for x in range(len(upper)):
            line[x] = upper[x] + (lower[x] - upper[x]) * downs[y]
        for x in range(len(lefts)):
            left = line[lefts[x]]
            target[y, x] = left + (line[lefts[x] + np.uint32(1)] - left) * rights[x]


class Resizer:
    """For planes of two fixed shapes. `step` is source pixels per target pixel; by default, the sizes' ratio."""

    def __init__(self, source: tuple[int, int], target: tuple[int, int], step: float | None = None) -> None:
        self._rows, self._columns = (_taps(a, b, step) for a, b in zip(source, target, strict=True))
        self._line = np.zeros(source[1] + 1, np.float32)

    def __call__(self, source: np.ndarray, target: np.ndarray) -> None:
        _resize(source, target, self._rows, self._columns, self._line)
