"""Max pooling with channels last. torch's own also tracks indices, which inference does not need."""

import math
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from reelmill_extractors.networks.arrays import as_clips, empty_maps, padded, suits_cpu_kernels
from reelmill_extractors.simd import LANES, inlined, kernel, load, maximum, splat, store

Sizes = tuple[int, ...]


@inlined
def _span(position: int, length: int, axis: int, window: Any) -> range:
    size, stride, before = window
    start = position * stride[axis] - before[axis]
    return range(max(start, 0), min(start + size[axis], length))


@kernel
def _max_pool(x: np.ndarray, pooled: np.ndarray, window: Any, line: np.ndarray) -> None:
    """Over time and height into a (W * C,) `line`, and then along that."""
    _, frames, height, width, channels = x.shape
    for clip, t, y in np.ndindex(pooled.shape[:3]):
        line[:] = -math.inf
        for source_t in _span(t, frames, 0, window):
            for source_y in _span(y, height, 1, window):
                for block in range(0, len(line), LANES):
                    # The last vector overlaps its neighbour.
                    at = min(block, len(line) - LANES)
                    store(line, (at,), maximum(load(line, (at,)), load(x, (clip, source_t, source_y, 0, at))))
        for column in range(pooled.shape[3]):
            for block in range(0, channels, LANES):
                channel = min(block, channels - LANES)
                peak = splat(-math.inf)
                for source_x in _span(column, width, 2, window):
                    peak = maximum(peak, load(line, (source_x * channels + channel,)))
                store(pooled, (clip, t, y, column, channel), peak)


def max_pool(x: Tensor, size: Sizes, stride: Sizes, padding: list[tuple[int, int]]) -> Tensor:
    """(B, C, [T,] H, W). `padding` is before and after each axis, and is never the maximum."""
    if not suits_cpu_kernels(x) or x.shape[1] < LANES:
        pool = functional.max_pool2d if x.ndim == 4 else functional.max_pool3d
        return pool(padded(x, padding, -math.inf), size, stride)
    axes = zip(x.shape[2:], size, stride, padding, strict=True)
    pooled = empty_maps(x, x.shape[1], tuple((n + sum(pair) - side) // step + 1 for n, side, step, pair in axes))
    window = (1, *size)[-3:], (1, *stride)[-3:], (0, *(before for before, _ in padding))[-3:]
    _max_pool(as_clips(x), as_clips(pooled), window, np.empty(x.shape[-1] * x.shape[1], np.float32))
    return pooled


class MaxPool(nn.Module):
    def __init__(self, size: Sizes, stride: Sizes, padding: Sizes) -> None:
        super().__init__()
        self.size = size
        self.stride = stride
        self.padding = [(each, each) for each in padding]

    @classmethod
    def like(cls, pool: Any) -> nn.Module:
        """For torch's `MaxPool2d` or `MaxPool3d`. One with unusual settings stays as it is."""
        if pool.ceil_mode or pool.return_indices or pool.dilation != 1:
            return pool
        axes = 2 if isinstance(pool, nn.MaxPool2d) else 3
        settings = pool.kernel_size, pool.stride, pool.padding
        return cls(*(tuple(np.broadcast_to(each, axes).tolist()) for each in settings))

    def forward(self, x: Tensor) -> Tensor:
        return max_pool(x, self.size, self.stride, self.padding)
