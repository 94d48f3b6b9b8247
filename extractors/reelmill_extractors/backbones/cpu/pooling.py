"""3D max pooling with channels last. torch's own also tracks indices, which inference does not need."""

import numpy as np

from reelmill_extractors.simd import LANES, inlined, kernel, load, maximum, splat, store

Sizes = tuple[int, ...]


@inlined
def _span(position: int, axis: int, shape: Sizes, size: Sizes, stride: Sizes, before: Sizes) -> range:
    start = position * stride[axis] - before[axis]
    return range(max(start, 0), min(start + size[axis], shape[axis]))


@kernel
def _max_pool(x: np.ndarray, pooled: np.ndarray, size: Sizes, stride: Sizes, before: Sizes) -> None:
    channels = x.shape[3]
    for t, y, column in np.ndindex(pooled.shape[:3]):
        for block in range(0, channels, 2 * LANES):
            # Two vectors at a time halve the loops' overhead. The last ones overlap their neighbours.
            low = min(block, channels - LANES)
            high = min(block + LANES, channels - LANES)
            low_peak = splat(0)
            high_peak = splat(0)
            for source_t in _span(t, 0, x.shape, size, stride, before):
                for source_y in _span(y, 1, x.shape, size, stride, before):
                    for source_x in _span(column, 2, x.shape, size, stride, before):
                        low_peak = maximum(low_peak, load(x, (source_t, source_y, source_x, low)))
                        high_peak = maximum(high_peak, load(x, (source_t, source_y, source_x, high)))
            store(pooled, (t, y, column, low), low_peak)
            store(pooled, (t, y, column, high), high_peak)


def max_pool(x: np.ndarray, size: Sizes, stride: Sizes, before: Sizes) -> np.ndarray:
    """(B, T, H, W, C) -> (B, T / stride, H / stride, W / stride, C), rounded up. Needs x >= 0 and C >= 16."""
    shape = [-(-length // step) for length, step in zip(x.shape[1:4], stride, strict=True)]
    pooled = np.empty((len(x), *shape, x.shape[4]), np.float32)
    for clip, result in zip(np.ascontiguousarray(x), pooled, strict=True):
        _max_pool(clip, result, size, stride, before)
    return pooled
