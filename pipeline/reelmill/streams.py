"""Rows of arrays with their times: what passes between stages."""

from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

# A NumPy array, or a torch tensor on its way from one GPU stage to the next.
Array: TypeAlias = Any
# What a source learned about its file, such as the frame rate or damage. Stored with every stream made from it.
Facts: TypeAlias = dict[str, Any]

INT8_LIMIT = 127


@dataclass(frozen=True)
class Rows:
    """`data` is (T, ...), and the rest are (T,). `padded` marks rows that are partly made of repeated input."""

    data: Array
    start_seconds: np.ndarray
    end_seconds: np.ndarray
    padded: np.ndarray

    def __len__(self) -> int:
        return len(self.start_seconds)

    def __getitem__(self, part: slice) -> "Rows":
        return Rows(self.data[part], self.start_seconds[part], self.end_seconds[part], self.padded[part])


def evenly_timed(data: np.ndarray, first_row: int, rate: Fraction | float, row_seconds: float | None = None) -> Rows:
    """Row i starts at i / rate, and by default ends where the next one starts."""
    edges = (first_row + np.arange(len(data) + 1)) / float(rate)
    return Rows(data, edges[:-1], edges[:-1] + row_seconds if row_seconds else edges[1:], np.zeros(len(data), bool))


def concatenate(blocks: list[Rows]) -> Rows:
    return Rows(*(np.concatenate([getattr(block, column.name) for block in blocks]) for column in fields(Rows)))


def to_numpy(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def quantise(values: Array, bound: float) -> Array:
    """The int8 code of each value within +-bound, still as floats."""
    return (values * (INT8_LIMIT / bound)).round().clip(-INT8_LIMIT, INT8_LIMIT)


def dequantise(codes: Array, bound: float) -> Array:
    # Adding zero turns -0.0 into the 0.0 that comes back from the store.
    return codes * (bound / INT8_LIMIT) + 0.0
