"""Convolution in a quarter of the multiplications: Winograd's method in space, and direct in time.

Each 6x6 patch of input becomes 36 points. At each point the convolution is a matrix product over channels and time.
The 36 products become a tile of output: 4x4 for a 3x3 filter, and 3x3 for a 4x4 one (Lavin and Gray, 2016).
Tiles go through all three steps in groups, so that what lies between the steps stays in the cache.
"""

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from reelmill_extractors.simd import LANES, aligned_zeros, inlined, kernel, load, maximum, prefetch, splat, store

PATCH = 6
POINTS = PATCH * PATCH
# Six rows by two vectors of sums fill the 16 registers of AVX2.
BLOCK_ROWS = 6
PANEL = 2 * LANES
# A row is one tile of one frame.
GROUP_ROWS = 48
# About half a millisecond. Less would not pay for waking it.
MIN_PRODUCTS_A_THREAD = 40_000_000
# A filter is evaluated at these and at infinity, and scaled.
ROOTS = np.array([0, 1, -1, 2, -2])
SCALES = np.array([6, -4, -4, 1, 1]) / 24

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
def _gather(m: Any, side: int) -> Any:
    """Six points -> the first `side` of four outputs."""
    even = m[1] + m[2]
    odd = m[1] - m[2]
    far_even = m[3] + m[4]
    far_odd = m[3] - m[4]
    third = even + 4 * far_even + m[5] if side == 3 else even + 4 * far_even
    return m[0] + even + far_even, odd + 2 * far_odd, third, odd + 8 * far_odd + m[5]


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


@inlined
def _pixel(picture: np.ndarray, y: int, column: int, channel: int) -> Any:
    is_inside = 0 <= y < picture.shape[0] and 0 <= column < picture.shape[1]
    return load(picture, (y, column, channel)) if is_inside else splat(0)


@inlined
def _six_pixels(picture: np.ndarray, y: int, left: int, channel: int) -> Any:
    return (
        _pixel(picture, y, left, channel),
        _pixel(picture, y, left + 1, channel),
        _pixel(picture, y, left + 2, channel),
        _pixel(picture, y, left + 3, channel),
        _pixel(picture, y, left + 4, channel),
        _pixel(picture, y, left + 5, channel),
    )


@inlined
def _place(tile: int, grid: Any) -> Any:
    """A tile's clip, top and left."""
    side, down, across = grid
    return tile // (down * across), tile // across % down * side, tile % across * side


@inlined
def _to_points(x: np.ndarray, tiles: range, grid: Any, padding: Any, points: np.ndarray, patch: np.ndarray) -> None:
    """(B, T, H, W, C) -> (36, T * tiles, C), after the frames of padding."""
    _, frames, _, _, channels = x.shape
    lead_frames, margin = padding
    for t in range(frames):
        for number, tile in enumerate(tiles):
            clip, top, left = _place(tile, grid)
            picture = x[clip, t]
            row = (lead_frames + t) * len(tiles) + number
            for block in range(0, channels, LANES):
                channel = min(block, channels - LANES)
                for i in range(PATCH):
                    for j, value in enumerate(_spread(_six_pixels(picture, top + i - margin, left - margin, channel))):
                        store(patch, (i * PATCH + j, 0, 0), value)
                for j in range(PATCH):
                    for i, value in enumerate(_spread(_load_six(patch, j, PATCH, 0, 0))):
                        store(points, (i * PATCH + j, row, channel), value)


@inlined
def _add_product(sums: Any, value: float, low: Any, high: Any) -> Any:
    return sums[0] + low * value, sums[1] + high * value


@inlined
def _multiply(
    points: np.ndarray, filters: np.ndarray, products: np.ndarray, frames: int, tiles: int, lead_frames: int
) -> None:
    """`filters` is (36, taps, C, PANEL), and `products` is (36, T * tiles, PANEL)."""
    _, taps, channels, _ = filters.shape
    for point in range(POINTS):
        for row in range(0, frames * tiles, BLOCK_ROWS):
            a = b = c = d = e = f = (splat(0), splat(0))
            # Frames of padding add nothing.
            first_tap = lead_frames * (row + BLOCK_ROWS <= tiles)
            stop_tap = taps - lead_frames * (row >= (frames - 1) * tiles)
            for tap in range(first_tap, stop_tap):
                block = points[point, row + tap * tiles :]
                for channel in range(channels):
                    low = load(filters, (point, tap, channel, 0))
                    high = load(filters, (point, tap, channel, LANES))
                    # Wide layers' filters come from main memory. Each block of rows asks for half of the next ones.
                    prefetch(filters, (point + 1, tap, channel, row // BLOCK_ROWS % 2 * LANES))
                    a = _add_product(a, block[0, channel], low, high)
                    b = _add_product(b, block[1, channel], low, high)
                    c = _add_product(c, block[2, channel], low, high)
                    d = _add_product(d, block[3, channel], low, high)
                    e = _add_product(e, block[4, channel], low, high)
                    f = _add_product(f, block[5, channel], low, high)
            for offset, sums in enumerate((a, b, c, d, e, f)):
                store(products, (point, row + offset, 0), sums[0])
                store(products, (point, row + offset, LANES), sums[1])


@inlined
def _from_points(
    products: np.ndarray, panel: int, tiles: range, grid: Any, finish: Any, result: np.ndarray, patch: np.ndarray
) -> None:
    """(36, T * tiles, PANEL) -> one panel of the channels of (B, T, H, W, C')."""
    bias, shortcut, least = finish
    side = grid[0]
    _, frames, height, width, channels = result.shape
    for t in range(frames):
        for number, tile in enumerate(tiles):
            clip, top, left = _place(tile, grid)
            row = t * len(tiles) + number
            for block in range(panel * PANEL, min((panel + 1) * PANEL, channels), LANES):
                channel = min(block, channels - LANES)
                offset = load(bias, (channel,))
                for j in range(PATCH):
                    for i, value in enumerate(_gather(_load_six(products, j, PATCH, row, block % PANEL), side)):
                        store(patch, (i * PATCH + j, 0, 0), value)
                for i in range(min(side, height - top)):
                    for j, value in enumerate(_gather(_load_six(patch, i * PATCH, 1, 0, 0), side)):
                        if j < side and left + j < width:
                            place = (clip, t, top + i, left + j, channel)
                            total = value + offset + load(shortcut, place) if len(shortcut) else value + offset
                            store(result, place, maximum(least, total))


@kernel
def _convolve(x: np.ndarray, filters: np.ndarray, plan: Any, finish: Any, result: np.ndarray, scratch: Any) -> None:
    """Of the groups of tiles, it does every `threads`th one from its `own` on."""
    grid, padding, group, own, threads = plan
    points, products, patch = scratch
    lead_frames = padding[0]
    total = len(x) * grid[1] * grid[2]
    for first in range(own * group, total, threads * group):
        tiles = range(first, min(first + group, total))
        # The frames of zeros on both sides move only when the last group is smaller.
        if lead_frames and (first == own * group or len(tiles) < group):
            points[:, : len(tiles)] = 0
            points[:, (x.shape[1] + 1) * len(tiles) :] = 0
        _to_points(x, tiles, grid, padding, points, patch)
        for panel in range(len(filters)):
            _multiply(points, filters[panel], products, result.shape[1], len(tiles), lead_frames)
            _from_points(products, panel, tiles, grid, finish, result, patch)


def _scratch(name: str, *shape: int) -> np.ndarray:
    """A buffer that all layers reuse: fresh pages would cost as much as the transforms."""
    size = math.prod(shape)
    if len(getattr(_per_thread, name, ())) < size:
        setattr(_per_thread, name, aligned_zeros(size))
    return getattr(_per_thread, name)[:size].reshape(shape)


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """They stay, and so does their scratch."""
    return ThreadPoolExecutor()


class WinogradConv:
    """From (C', C, taps, 3, 3) weights it keeps the size, and from (C', C, taps, 4, 4) it does not pad.

    C and C' must be `LANES` or more.
    """

    def __init__(self, weight: np.ndarray, bias: np.ndarray, has_relu: bool) -> None:
        outputs, inputs, taps, _, width = weight.shape
        panels = -(-outputs // PANEL)
        # The last vectors overlap their neighbours.
        channels = np.arange(0, panels * PANEL, LANES).clip(max=outputs - LANES)[:, None] + np.arange(LANES)
        by_panel = weight[channels].reshape(panels, PANEL, inputs, taps, -1).transpose(0, 4, 3, 2, 1)
        self._filters = aligned_zeros(panels, POINTS, taps, inputs, PANEL)
        along_one_axis = np.vstack([SCALES[:, None] * ROOTS[:, None] ** np.arange(width), np.eye(width)[-1]])
        transform = np.kron(along_one_axis, along_one_axis).astype(np.float32)
        np.matmul(transform, by_panel.reshape(panels, width**2, -1), out=self._filters.reshape(panels, POINTS, -1))
        self._side = PATCH + 1 - width
        self._padding = (taps // 2, 1) if width == 3 else (0, 0)
        self._bias = bias
        self._least = 0.0 if has_relu else -math.inf

    def __call__(self, x: np.ndarray, shortcut: np.ndarray | None, result: np.ndarray, threads: int = 1) -> None:
        """(B, T, H, W, C) -> (B, T', H', W', C'). The bias and the `shortcut` are added before the ReLU."""
        _, frames, height, width, _ = result.shape
        grid = self._side, -(-height // self._side), -(-width // self._side)
        group = max(BLOCK_ROWS, GROUP_ROWS // frames)
        taps = self._filters.shape[2]
        finish = self._bias, result[:0] if shortcut is None else shortcut, self._least
        tiles = len(x) * grid[1] * grid[2]
        threads = max(1, min(threads, tiles // group, tiles * frames * self._filters.size // MIN_PRODUCTS_A_THREAD))

        def convolve(own: int) -> None:
            # An odd number of rows keeps the 36 points from sharing cache sets.
            points = _scratch("points", POINTS, ((frames + taps - 1) * group + BLOCK_ROWS) | 1, x.shape[4])
            products = _scratch("products", POINTS, (frames * group + BLOCK_ROWS) | 1, PANEL)
            patch = _scratch("patch", POINTS, 1, LANES)
            plan = grid, self._padding, group, own, threads
            _convolve(x, self._filters, plan, finish, result, (points, products, patch))

        others = [_helpers(os.getpid()).submit(convolve, own) for own in range(1, threads)]
        convolve(0)
        for other in others:
            other.result()
