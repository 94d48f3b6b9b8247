"""3x3x3 convolution in a quarter of the multiplications: Winograd's F(4x4, 3x3) in space, direct in time.

Each 6x6 patch of input becomes 36 points. At each point the convolution is a matrix product over
channels and time. The 36 products become a 4x4 tile of output (Lavin and Gray, 2016).
"""

import math
import threading
from typing import Any

import numpy as np

from reelmill_extractors.simd import LANES, aligned_zeros, inlined, kernel, load, maximum, splat, store

TILE = 4
PATCH = 6
POINTS = PATCH * PATCH
# Six rows by two vectors of sums fill the 16 registers of AVX2.
BLOCK_ROWS = 6
PANEL = 2 * LANES
# Evaluates a three-tap filter at 0, 1, -1, 2, -2 and infinity.
FILTER_TRANSFORM = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24

_per_thread = threading.local()


@inlined
def _spread(d: Any) -> Any:
    """Six samples -> six points."""
    even = d[4] - 4 * d[2]
    odd = d[3] - 4 * d[1]
    far_even = d[4] - d[2]
    far_odd = 2 * (d[3] - d[1])
    first = 4 * d[0] - 5 * d[2] + d[4]
    last = 4 * d[1] - 5 * d[3] + d[5]
    return first, even + odd, even - odd, far_even + far_odd, far_even - far_odd, last


@inlined
def _gather(m: Any) -> Any:
    """Six points -> four outputs."""
    even = m[1] + m[2]
    odd = m[1] - m[2]
    far_even = m[3] + m[4]
    far_odd = m[3] - m[4]
    return m[0] + even + far_even, odd + 2 * far_odd, even + 4 * far_even, odd + 8 * far_odd + m[5]


@inlined
def _load_six(array: np.ndarray, first: int, step: int, row: int, channel: int) -> Any:
    return (
        load(array, (first, row, channel)),
        load(array, (first + step, row, channel)),
        load(array, (first + 2 * step, row, channel)),
        load(array, (first + 3 * step, row, channel)),
        load(array, (first + 4 * step, row, channel)),
        load(array, (first + 5 * step, row, channel)),
    )


@kernel
def _to_points(x: np.ndarray, points: np.ndarray, patch: np.ndarray) -> None:
    """(T, H, W, C) -> (36, (1 + T + 1) * tiles, C), between two frames of zeros that are not written here."""
    frames, height, width, channels = x.shape
    down = -(-height // TILE)
    across = -(-width // TILE)
    for t, tile_y, tile_x in np.ndindex(frames, down, across):
        row = ((t + 1) * down + tile_y) * across + tile_x
        for block in range(0, channels, LANES):
            channel = min(block, channels - LANES)
            for i in range(PATCH):
                for j in range(PATCH):
                    y = tile_y * TILE + i - 1
                    column = tile_x * TILE + j - 1
                    is_inside = 0 <= y < height and 0 <= column < width
                    store(patch, (i * PATCH + j, 0, 0), load(x, (t, y, column, channel)) if is_inside else splat(0))
                for j, value in enumerate(_spread(_load_six(patch, i * PATCH, 1, 0, 0))):
                    store(patch, (i * PATCH + j, 0, 0), value)
            for j in range(PATCH):
                for i, value in enumerate(_spread(_load_six(patch, j, PATCH, 0, 0))):
                    store(points, (i * PATCH + j, row, channel), value)


@inlined
def _add_product(sums: Any, value: float, low: Any, high: Any) -> Any:
    return sums[0] + low * value, sums[1] + high * value


@kernel
def _multiply(points: np.ndarray, filters: np.ndarray, products: np.ndarray, frames: int, tiles: int) -> None:
    """`filters` is (36, panels, 3, C, PANEL), and `products` is (panels, 36, T * tiles, PANEL)."""
    for point, panel in np.ndindex(filters.shape[:2]):
        for row in range(0, frames * tiles, BLOCK_ROWS):
            a = b = c = d = e = f = (splat(0), splat(0))
            # The first and last frames each have one neighbour of zeros.
            for tap in range(int(row + BLOCK_ROWS <= tiles), 3 - int(row >= (frames - 1) * tiles)):
                block = points[point, row + tap * tiles :]
                for channel in range(points.shape[2]):
                    low = load(filters, (point, panel, tap, channel, 0))
                    high = load(filters, (point, panel, tap, channel, LANES))
                    a = _add_product(a, block[0, channel], low, high)
                    b = _add_product(b, block[1, channel], low, high)
                    c = _add_product(c, block[2, channel], low, high)
                    d = _add_product(d, block[3, channel], low, high)
                    e = _add_product(e, block[4, channel], low, high)
                    f = _add_product(f, block[5, channel], low, high)
            for offset, sums in enumerate((a, b, c, d, e, f)):
                store(products, (panel, point, row + offset, 0), sums[0])
                store(products, (panel, point, row + offset, LANES), sums[1])


@kernel
def _from_points(products: np.ndarray, bias: np.ndarray, result: np.ndarray, patch: np.ndarray) -> None:
    """(panels, 36, T * tiles, PANEL) -> (T, H, W, C'), with the bias and ReLU."""
    frames, height, width, channels = result.shape
    down = -(-height // TILE)
    across = -(-width // TILE)
    for panel, t, tile_y, tile_x in np.ndindex(len(products), frames, down, across):
        row = (t * down + tile_y) * across + tile_x
        for channel in range(panel * PANEL, min((panel + 1) * PANEL, channels), LANES):
            for j in range(PATCH):
                for i, value in enumerate(_gather(_load_six(products[panel], j, PATCH, row, channel - panel * PANEL))):
                    store(patch, (i * PATCH + j, 0, 0), value)
            for i in range(min(TILE, height - tile_y * TILE)):
                for j, value in enumerate(_gather(_load_six(patch, i * PATCH, 1, 0, 0))):
                    if tile_x * TILE + j < width:
                        place = (t, tile_y * TILE + i, tile_x * TILE + j, channel)
                        store(result, place, maximum(0, value + load(bias, (channel,))))


def _scratch(name: str, *shape: int) -> np.ndarray:
    """A buffer that all layers reuse: fresh pages would cost as much as the transforms."""
    size = math.prod(shape)
    if len(getattr(_per_thread, name, ())) < size:
        setattr(_per_thread, name, aligned_zeros(size))
    return getattr(_per_thread, name)[:size].reshape(shape)


class WinogradConv:
    """Convolution with padding 1, bias and ReLU, from (C', C, 3, 3, 3) weights. Needs C >= 16 and C' % 16 == 0."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray) -> None:
        outputs, inputs = weight.shape[:2]
        panels = -(-outputs // PANEL)
        padded = np.pad(weight, [(0, panels * PANEL - outputs)] + [(0, 0)] * 4)
        taps = padded.reshape(panels, PANEL, inputs, 3, 9).transpose(4, 0, 3, 2, 1).reshape(9, -1)
        self._filters = aligned_zeros(POINTS, panels, 3, inputs, PANEL)
        transform = np.kron(FILTER_TRANSFORM, FILTER_TRANSFORM).astype(np.float32)
        np.matmul(transform, taps, out=self._filters.reshape(POINTS, -1))
        self._bias = bias

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(B, T, H, W, C), with adjacent channels -> (B, T, H, W, C')."""
        _, frames, height, width, channels = x.shape
        tiles = -(-height // TILE) * -(-width // TILE)
        points = _scratch("points", POINTS, (frames + 2) * tiles + BLOCK_ROWS, channels)
        points[:, :tiles] = points[:, (frames + 1) * tiles :] = 0
        # An odd number of rows keeps the 36 points from sharing cache sets.
        products = _scratch("products", self._filters.shape[1], POINTS, (frames * tiles + BLOCK_ROWS) | 1, PANEL)
        patch = _scratch("patch", POINTS, 1, LANES)
        results = np.empty((*x.shape[:4], len(self._bias)), np.float32)
        for clip, result in zip(np.ascontiguousarray(x), results, strict=True):
            _to_points(clip, points, patch)
            _multiply(points, self._filters, products, frames, tiles)
            _from_points(products, self._bias, result, patch)
        return results
