"""The `flow_histogram` operator."""

from pathlib import Path

import numpy as np
from pydantic import Field

from reelmill.operators import Compute, Device
from reelmill.windows import Windows
from reelmill_extractors.snippets import SnippetOperator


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
        from reelmill_extractors.flow.directions import direction_histogram

        def compute(windows: Windows) -> np.ndarray:
            histograms = np.stack([direction_histogram(flow, self.grid, self.bins) for flow in windows.rows])
            return histograms[windows.indices].mean(axis=1).astype(np.float32)

        return compute
