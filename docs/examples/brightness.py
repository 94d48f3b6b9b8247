from pathlib import Path

import numpy as np
from pydantic import PositiveInt

from reelmill.operators import Compute, Device, Transform
from reelmill.windows import Window, Windows


class Brightness(Transform):
    """The mean colour of each window of frames: (T, 3)."""

    version = 1  # Raise it when results change.
    takes = ("frames",)
    gives = "features"

    # Fields are the stage's settings. They are checked, and they enter the key.
    window: PositiveInt = 8

    def sliding_window(self) -> Window:
        return Window(size=self.window, stride=self.window)

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        # Import heavy libraries and load networks here: this runs once in each worker.
        def compute(windows: Windows) -> np.ndarray:
            frames = windows.stack()  # (windows, size, H, W, 3)
            return frames.mean(axis=(1, 2, 3)).astype(np.float32) / 255

        return compute
