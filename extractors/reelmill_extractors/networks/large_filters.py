"""Filters of seven taps, as Winograd's of four over more channels."""

from itertools import product
from typing import Any

import numpy as np

from reelmill_extractors.networks.winograd import WinogradConv
from reelmill_extractors.simd import kernel

BLOCK = 2
TAPS = 4


@kernel
def _to_blocks(x: np.ndarray, padding: Any, blocks: np.ndarray) -> None:
    """(B, T, H, W, C) -> (B, T / 2, H / 2, W / 2, 8 C). The padding is not written."""
    lead_frames, top, left = padding
    width, channels = x.shape[3:]
    for clip, t, y in np.ndindex(x.shape[:3]):
        block_t, inner_t = divmod(t + lead_frames, BLOCK)
        block_y, inner_y = divmod(y + top, BLOCK)
        source = x[clip, t, y]
        target = blocks[clip, block_t, block_y]
        for column in range(width):
            block_x, inner_x = divmod(column + left, BLOCK)
            first = ((inner_t * BLOCK + inner_y) * BLOCK + inner_x) * channels
            for channel in range(channels):
                target[block_x, first + channel] = source[column, channel]


class WinogradStem:
    """7x7x7 with stride 2, as 4x4x4 over blocks of 2x2x2 pixels."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, has_relu: bool, padding: tuple[int, ...]) -> None:
        """`weight` is (C', C, 7, 7, 7), with C of 2 or more."""
        outputs, inputs = weight.shape[:2]
        even = np.pad(weight, [(0, 0), (0, 0), (0, 1), (0, 1), (0, 1)])
        split = even.reshape(outputs, inputs, TAPS, BLOCK, TAPS, BLOCK, TAPS, BLOCK)
        by_block = split.transpose(0, 3, 5, 7, 1, 2, 4, 6).reshape(outputs, -1, TAPS, TAPS, TAPS)
        self._convolve = WinogradConv(by_block, bias, has_relu)
        self._padding = padding

    def __call__(self, x: np.ndarray, shortcut: np.ndarray | None, result: np.ndarray, threads: int = 1) -> None:
        """(B, T, H, W, C) -> (B, T', H', W', C')."""
        size = [length + TAPS - 1 for length in result.shape[1:4]]
        blocks = np.zeros((len(x), *size, BLOCK**3 * x.shape[4]), x.dtype)
        _to_blocks(x, self._padding, blocks)
        self._convolve(blocks, shortcut, result, threads)


class WinogradWide:
    """7x7 that keeps the size, as its four quarters of 4x4. Each reads its own shifted copy of the input."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, has_relu: bool) -> None:
        """`weight` is (C', C, 1, 7, 7)."""
        even = np.pad(weight, [(0, 0), (0, 0), (0, 0), (0, 1), (0, 1)])
        self._convolve = WinogradConv(_quarters(even, 3, 1), bias, has_relu)

    def __call__(self, x: np.ndarray, shortcut: np.ndarray | None, result: np.ndarray, threads: int = 1) -> None:
        """(B, 1, H, W, C) -> (B, 1, H, W, C')."""
        self._convolve(_quarters(np.pad(x, [(0, 0), (0, 0), (3, 4), (3, 4), (0, 0)]), 2, 4), shortcut, result, threads)


def _quarters(array: np.ndarray, height_axis: int, channel_axis: int) -> np.ndarray:
    """Its four corners that lack four lines and four columns, joined along the channels."""
    sides = slice(-TAPS), slice(TAPS, None)
    corners = [array[(slice(None),) * height_axis + corner] for corner in product(sides, sides)]
    return np.concatenate(corners, channel_axis)
