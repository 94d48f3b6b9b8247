from pathlib import Path
from typing import Annotated

import numpy as np

from reelmill.operators import Compute, Device, SideInput, Transform
from reelmill.windows import Windows


class MovingColour(Transform):
    """The mean colour of the pixels that move in each frame: (T, 3)."""

    version = 1
    takes = ("frames",)
    gives = "features"

    # The name of a second stage to read.
    flow: Annotated[str, SideInput(takes=("flow",))]
    min_pixels: float = 1.0

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        def compute(windows: Windows) -> np.ndarray:
            frames = windows.stack()[:, 0]  # (windows, H, W, 3), since a window is one frame by default
            flow = windows.side["flow"].data[windows.indices[:, 0]]  # (windows, H, W, 2)
            moves = np.linalg.norm(flow, axis=3, keepdims=True) >= self.min_pixels
            totals = (frames * moves).sum(axis=(1, 2))
            counts = moves.sum(axis=(1, 2)).clip(min=1)
            return (totals / counts / 255).astype(np.float32)

        return compute
