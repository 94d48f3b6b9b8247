"""Linearising the brightness error: a bicubic warp of a frame and both its gradients at once."""

from typing import Any

import numpy as np

from reelmill_extractors.flow.cpu.layout import (
    BORDER,
    FLOW_X,
    FLOW_Y,
    GRADIENT_X,
    GRADIENT_Y,
    INDEX,
    LEFT,
    RESIDUAL,
)
from reelmill_extractors.simd import LANES, floor, inlined, kernel, load, loader, maximum, minimum, quarters, store

CUBIC = -0.75
# Rows of `taps`: for each axis, four weights and then the position of the first tap.
ALONG_X = 0
ALONG_Y = 5
FIRST = 4
TAP_ROWS = 10

_load_four_pixels = loader(16)


@kernel
def fill_texture(image: np.ndarray, texture: np.ndarray) -> None:
    """Write an (H, W) image and its central differences inside the texture's border."""
    height, width = image.shape
    for y in range(height):
        above = max(y - 1, 0)
        below = min(y + 1, height - 1)
        for x in range(width):
            texture[y + BORDER, x + BORDER, 0] = image[y, x]
            texture[y + BORDER, x + BORDER, 1] = (image[y, min(x + 1, width - 1)] - image[y, max(x - 1, 0)]) / 2
            texture[y + BORDER, x + BORDER, 2] = (image[below, x] - image[above, x]) / 2


@inlined
def _store_taps(taps: np.ndarray, axis: int, x: int, position: Any, size: int) -> None:
    # Beyond these limits every tap is zero, as it is at them.
    position = minimum(maximum(position, 1 - BORDER), size + 1)
    whole = floor(position)
    t = position - whole
    s = 1 - t
    store(taps, (axis, x), CUBIC * t * s * s)
    store(taps, (axis + 1, x), ((CUBIC + 2) * t - (CUBIC + 3)) * t * t + 1)
    store(taps, (axis + 2, x), ((CUBIC + 2) * s - (CUBIC + 3)) * s * s + 1)
    store(taps, (axis + 3, x), CUBIC * s * t * t)
    store(taps, (axis + FIRST, x), whole + (BORDER - 1))


@inlined
def _sample(texture: np.ndarray, taps: np.ndarray, x: int) -> Any:
    left = np.int64(taps[ALONG_X + FIRST, x])
    top = np.int64(taps[ALONG_Y + FIRST, x])
    blend = _load_four_pixels(texture, (top, left, 0)) * taps[ALONG_Y, x]
    for tap in range(1, 4):
        blend += _load_four_pixels(texture, (top + tap, left, 0)) * taps[ALONG_Y + tap, x]
    a, b, c, d = quarters(blend)
    return quarters(
        a * taps[ALONG_X, x] + b * taps[ALONG_X + 1, x] + c * taps[ALONG_X + 2, x] + d * taps[ALONG_X + 3, x]
    )


@kernel
def linearise(state: np.ndarray, columns: np.ndarray, first: np.ndarray, texture: np.ndarray, taps: np.ndarray) -> None:
    """Fill the gradient and residual planes from the (H, W) first frame and the second one's texture."""
    height, width = first.shape
    for y in range(height):
        row = y + 1
        for x in range(LEFT, state.shape[2], LANES):
            _store_taps(taps, ALONG_X, x, load(state, (row, FLOW_X, x)) + load(columns, (INDEX, x)), width)
            _store_taps(taps, ALONG_Y, x, load(state, (row, FLOW_Y, x)) + y, height)
        for x in range(LEFT, LEFT + width):
            warped, gx, gy, _ = _sample(texture, taps, x)
            state[row, RESIDUAL, x] = warped - first[y, np.uint64(x - LEFT)]
            state[row, GRADIENT_X, x] = gx
            state[row, GRADIENT_Y, x] = gy
        for x in range(LEFT, state.shape[2], LANES):
            residual = load(state, (row, RESIDUAL, x))
            residual -= load(state, (row, GRADIENT_X, x)) * load(state, (row, FLOW_X, x))
            residual -= load(state, (row, GRADIENT_Y, x)) * load(state, (row, FLOW_Y, x))
            store(state, (row, RESIDUAL, x), residual)
