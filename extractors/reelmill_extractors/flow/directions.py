"""Adding up a flow field's speeds by direction."""

import numpy as np

from reelmill_extractors.simd import kernel


@kernel
def _add_up(
    places: np.ndarray, speeds: np.ndarray, cell_rows: np.ndarray, cell_columns: np.ndarray, sums: np.ndarray
) -> None:
    """`places` and `speeds` are (H, W), and `sums` is (grid, grid, places). A speed is split between two places."""
    for y in range(len(places)):
        for x in range(places.shape[1]):
            lower = np.floor(places[y, x])
            share = places[y, x] - lower
            index = min(max(int(lower) + sums.shape[2] // 2, 0), sums.shape[2] - 2)
            sums[cell_rows[y], cell_columns[x], index] += speeds[y, x] * (np.float32(1) - share)
            sums[cell_rows[y], cell_columns[x], index + 1] += speeds[y, x] * share


def direction_histogram(flow: np.ndarray, grid: int, bins: int) -> np.ndarray:
    """Mean speed by cell and direction: (H, W, 2) -> (grid * grid * bins,) in pixels a frame.

    Bin 0 points right, and the rest follow clockwise on screen. A vector is shared between its two nearest bins.
    """
    cell_rows, cell_columns = (np.arange(side) * grid // side for side in flow.shape[:2])
    x, y = np.ascontiguousarray(np.moveaxis(flow, -1, 0), np.float32)
    places = np.arctan2(y, x) * (bins / (2 * np.pi))
    # A turn back, a turn forward, and room beyond both.
    sums = np.zeros((grid, grid, 4, bins))
    _add_up(places, np.sqrt(x * x + y * y), cell_rows, cell_columns, sums.reshape(grid, grid, -1))
    areas = np.outer(*(np.bincount(cells, minlength=grid) for cells in (cell_rows, cell_columns)))
    return (sums.sum(axis=2) / areas.clip(1)[..., None]).ravel()
