"""The primal-dual iteration of TV-L1."""

from typing import Any

import numpy as np

from reelmill_extractors.flow.cpu.layout import (
    DUAL_X,
    DUAL_Y,
    FLOW_X,
    FLOW_Y,
    GRADIENT_X,
    GRADIENT_Y,
    HAS_RIGHT,
    ILLUMINATION,
    INSIDE,
    LEFT,
    RESIDUAL,
)
from reelmill_extractors.simd import (
    LANES,
    inlined,
    kernel,
    load,
    maximum,
    minimum,
    reciprocal,
    reciprocal_root,
    splat,
    store,
    total,
)

# Keeps reciprocals finite where the image or the flow is flat.
TINY = 1e-20


@inlined
def _descend(state: np.ndarray, row: int, plane: int, x: int, data_step: Any, theta: float) -> Any:
    """Update one unknown, and return its squared change."""
    divergence = (load(state, (row, plane + DUAL_X, x)) - load(state, (row, plane + DUAL_X, x - 1))) + (
        load(state, (row, plane + DUAL_Y, x)) - load(state, (row - 1, plane + DUAL_Y, x))
    )
    change = data_step + theta * divergence
    store(state, (row, plane, x), load(state, (row, plane, x)) + change)
    return change * change


@inlined
def _ascend(state: np.ndarray, row: int, below: int, plane: int, x: int, step_x: Any, step_y: Any) -> None:
    """Update one unknown's dual variable."""
    here = load(state, (row, plane, x))
    dx = (load(state, (row, plane, x + 1)) - here) * step_x
    dy = (load(state, (below, plane, x)) - here) * step_y
    squared = dx * dx + (dy * dy + TINY)
    shrink = reciprocal(1 + squared * reciprocal_root(squared))
    store(state, (row, plane + DUAL_X, x), (load(state, (row, plane + DUAL_X, x)) + dx) * shrink)
    store(state, (row, plane + DUAL_Y, x), (load(state, (row, plane + DUAL_Y, x)) + dy) * shrink)


@inlined
def _primal_row(state: np.ndarray, columns: np.ndarray, row: int, limit: float, theta: float, gamma: float) -> float:
    change = splat(0)
    for x in range(LEFT, state.shape[2], LANES):
        gx = load(state, (row, GRADIENT_X, x))
        gy = load(state, (row, GRADIENT_Y, x))
        error = load(state, (row, RESIDUAL, x)) + gx * load(state, (row, FLOW_X, x))
        error += gy * load(state, (row, FLOW_Y, x))
        if gamma:
            error += gamma * load(state, (row, ILLUMINATION, x))
        step = minimum(maximum(error * reciprocal(-TINY - gx * gx - gy * gy), -limit), limit)
        change += _descend(state, row, FLOW_X, x, step * gx, theta) + _descend(state, row, FLOW_Y, x, step * gy, theta)
        if gamma:
            change += _descend(state, row, ILLUMINATION, x, step * gamma * load(columns, (INSIDE, x)), theta)
    return total(change)


@inlined
def _dual_row(state: np.ndarray, columns: np.ndarray, row: int, step: float, gamma: float) -> None:
    below = min(row + 1, state.shape[0] - 1)
    for x in range(LEFT, state.shape[2], LANES):
        step_x = load(columns, (HAS_RIGHT, x)) * step
        _ascend(state, row, below, FLOW_X, x, step_x, step)
        _ascend(state, row, below, FLOW_Y, x, step_x, step)
        if gamma:
            _ascend(state, row, below, ILLUMINATION, x, step_x, step)


@kernel
def iterate(
    state: np.ndarray, columns: np.ndarray, changes: np.ndarray, limit: float, theta: float, step: float, gamma: float
) -> None:
    """Run `len(changes)` iterations, and record each one's summed squared change.

    The iterations go down the image together, one row behind another, so that each finds its rows in
    cache. `limit` is lambda * theta, and `step` is tau / theta.
    """
    height = state.shape[0] - 1
    for iteration in range(len(changes)):
        changes[iteration] = 0
    for front in range(1, height + len(changes) + 1):
        for iteration in range(len(changes)):
            row = front - iteration
            if 1 <= row <= height:
                changes[iteration] += _primal_row(state, columns, row, limit, theta, gamma)
            if 1 <= row - 1 <= height:
                _dual_row(state, columns, row - 1, step, gamma)
