"""Solving one pyramid level: warps, median filters and iterations, until the flow stops changing."""

import math

import numpy as np

from reelmill_extractors.flow.cpu.iterate import iterate
from reelmill_extractors.flow.cpu.layout import FLOW_X, FLOW_Y
from reelmill_extractors.flow.cpu.median import median_filter
from reelmill_extractors.flow.cpu.warp import linearise
from reelmill_extractors.simd import flush_denormals, inlined, kernel, restore_float_mode

MAX_ITERATIONS_PER_SWEEP = 8
# Near the end an iteration's change is about 0.92 of the one before.
BRISK_RATE = 0.8


@inlined
def _iterations_ahead(previous: float, latest: float, enough: float) -> int:
    """How many iterations are needed even if the change keeps falling at its latest rate, or a brisk one."""
    if previous == math.inf:
        return 1
    rate = min(latest / previous, BRISK_RATE)
    return int(min(1 + math.log(enough / latest) / math.log(rate), MAX_ITERATIONS_PER_SWEEP))


@kernel
def solve_level(
    first: np.ndarray,
    texture: np.ndarray,
    state: np.ndarray,
    columns: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    counts: tuple[int, int, int, int],
    constants: tuple[float, float, float, float, float],
) -> int:
    """Refine the flow in `state`, and return the number of iterations that it took."""
    taps, padded, changes = scratch
    warps, outer_iterations, inner_iterations, median_size = counts
    limit, theta, step, gamma, enough = constants
    width = first.shape[1]
    iterations = 0
    float_mode = flush_denormals()
    for _ in range(warps):
        linearise(state, columns, first, texture, taps)
        for _ in range(outer_iterations):
            if median_size > 1:
                median_filter(state, columns, FLOW_X, width, median_size, padded)
                median_filter(state, columns, FLOW_Y, width, median_size, padded)
            previous = math.inf
            latest = math.inf
            left = inner_iterations
            while left and latest > enough:
                count = min(_iterations_ahead(previous, latest, enough), left)
                iterate(state, columns, changes[:count], limit, theta, step, gamma)
                previous = changes[count - 2] if count > 1 else latest
                latest = changes[count - 1]
                left -= count
                iterations += count
            if latest <= enough:
                break
    restore_float_mode(float_mode)
    return iterations
