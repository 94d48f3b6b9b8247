"""The `flow_histogram` operator."""

from pathlib import Path

import numpy as np
from pydantic import Field

from reelmill.operators import Compute, Device
from reelmill.windows import Windows
from reelmill_extractors.snippets import SnippetOperator


def direction_histogram(flow: np.ndarray, grid: int, bins: int) -> np.ndarray:
    """Mean speed by cell and direction: (H, W, 2) -> (grid * grid * bins,) in pixels a frame.

    Bin 0 points right, and the rest follow clockwise on screen. A vector is shared between its two nearest bins.
    """
    height, width, _ = flow.shape
    cells = (np.arange(height) * grid // height)[:, None] * grid + np.arange(width) * grid // width
    moving = (flow[..., 0] != 0) | (flow[..., 1] != 0)
    x, y = flow[moving].T
    speed = np.hypot(x, y)
    lower, share = np.divmod(np.arctan2(y, x) * (bins / (2 * np.pi)), 1)
    first_bins = cells[moving] * bins
    lower = lower.astype(int)
    sums = np.zeros(grid * grid * bins)
    sums += np.bincount(first_bins + lower % bins, speed * (1 - share), len(sums))
    sums += np.bincount(first_bins + (lower + 1) % bins, speed * share, len(sums))
    return sums / np.bincount(cells.ravel(), minlength=grid * grid).clip(1).repeat(bins)


class FlowHistogram(SnippetOperator):
    """Histograms of flow direction on a coarse grid, averaged over a window: (T, grid * grid * bins)."""

    version = 1
    takes = ("flow",)
    gives = "features"

    grid: int = Field(3, ge=1, le=32)
    bins: int = Field(8, ge=2, le=360)

    def batch_size(self, device: Device) -> int:
        return max(1, self.window // self.stride)

    def uses_gpu(self) -> bool:
        return False

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        def compute(windows: Windows) -> np.ndarray:
            histograms = np.stack([direction_histogram(flow, self.grid, self.bins) for flow in windows.rows])
            return histograms[windows.indices].mean(axis=1).astype(np.float32)

        return compute
