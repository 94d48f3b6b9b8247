"""3x3 and 5x5 median filters, as merging networks on whole vectors of pixels."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from reelmill_extractors.flow.cpu.layout import INSIDE, LEFT
from reelmill_extractors.simd import LANES, emit_maximum, emit_minimum, inlined, kernel, load, store

RADIUS = 2


def _emit_merge(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    """Batcher's odd-even merge of two sorted lists of any lengths."""
    if not left or not right:
        return left + right
    if len(left) == len(right) == 1:
        return [emit_minimum(builder, left[0], right[0]), emit_maximum(builder, left[0], right[0])]
    first, *evens = _emit_merge(builder, left[::2], right[::2])
    odds = _emit_merge(builder, left[1::2], right[1::2])
    paired = min(len(evens), len(odds))
    middle = []
    for i in range(paired):
        middle += _emit_merge(builder, [evens[i]], [odds[i]])
    return [first, *middle, *evens[paired:], *odds[paired:]]


@intrinsic
def _merge(_: Any, left: Any, right: Any) -> Any:
    """Merge two sorted tuples of vectors, lane by lane. The compiler drops what leads to unused outputs."""
    result = types.UniTuple(left.dtype, len(left) + len(right))

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lists = [cgutils.unpack_tuple(builder, argument) for argument in arguments]
        return context.make_tuple(builder, result, _emit_merge(builder, *lists))

    return result(left, right), generate


@inlined
def _sorted_three(padded: np.ndarray, row: int, x: int) -> Any:
    pair = _merge((load(padded, (row, x - 1)),), (load(padded, (row, x + 1)),))
    return _merge(pair, (load(padded, (row, x)),))


@inlined
def _sorted_five(padded: np.ndarray, row: int, x: int) -> Any:
    return _merge(_sorted_three(padded, row, x), _merge((load(padded, (row, x - 2)),), (load(padded, (row, x + 2)),)))


@inlined
def _pad(state: np.ndarray, plane: int, width: int, padded: np.ndarray) -> None:
    height = state.shape[0] - 1
    for row in range(padded.shape[0]):
        source = 1 + min(max(row - RADIUS, 0), height - 1)
        for x in range(LEFT, state.shape[2], LANES):
            store(padded, (row, x), load(state, (source, plane, x)))
        for offset in range(RADIUS):
            padded[row, LEFT - 1 - offset] = state[source, plane, LEFT]
            padded[row, LEFT + width + offset] = state[source, plane, LEFT + width - 1]


@inlined
def _strip_of_three(padded: np.ndarray, state: np.ndarray, plane: int, x: int, inside: Any) -> None:
    above = _sorted_three(padded, RADIUS - 1, x)
    here = _sorted_three(padded, RADIUS, x)
    for y in range(state.shape[0] - 1):
        below = _sorted_three(padded, y + RADIUS + 1, x)
        store(state, (y + 1, plane, x), _merge(_merge(above, here), below)[4] * inside)
        above = here
        here = below


@inlined
def _strip_of_five(padded: np.ndarray, state: np.ndarray, plane: int, x: int, inside: Any) -> None:
    """Two output rows share four input rows, of whose 20 values only the middle six can be a median."""
    height = state.shape[0] - 1
    top = _sorted_five(padded, 0, x)
    second = _sorted_five(padded, 1, x)
    third = _sorted_five(padded, 2, x)
    upper_pair = _merge(second, third)
    fourth = _sorted_five(padded, 3, x)
    for y in range(0, height, 2):
        fifth = _sorted_five(padded, y + 4, x)
        bottom = _sorted_five(padded, y + 5, x)
        lower_pair = _merge(fourth, fifth)
        shared = _merge(upper_pair, lower_pair)[7:13]
        store(state, (y + 1, plane, x), _merge(shared, top)[5] * inside)
        if y + 1 < height:
            store(state, (y + 2, plane, x), _merge(shared, bottom)[5] * inside)
        top = third
        third = fifth
        upper_pair = lower_pair
        fourth = bottom


@kernel
def median_filter(
    state: np.ndarray, columns: np.ndarray, plane: int, width: int, size: int, padded: np.ndarray
) -> None:
    """Filter one plane in place, with replicated borders. `padded` is (height + 5, pitch + LANES) scratch."""
    _pad(state, plane, width, padded)
    for x in range(LEFT, state.shape[2], LANES):
        if size == 3:
            _strip_of_three(padded, state, plane, x, load(columns, (INSIDE, x)))
        else:
            _strip_of_five(padded, state, plane, x, load(columns, (INSIDE, x)))
