"""OpenCV's own dual TV-L1."""

import cv2
import numpy as np

from reelmill.errors import UserError
from reelmill_extractors.flow.settings import Tvl1Settings


class OpenCvSolver:
    """For frames of one size only: after a small frame OpenCV's object keeps fewer scales for good."""

    def __init__(self, shape: tuple[int, int], settings: Tvl1Settings) -> None:
        if not hasattr(getattr(cv2, "optflow", None), "DualTVL1OpticalFlow_create"):
            raise UserError(
                "This OpenCV has no cv2.optflow: another opencv-python package has overwritten it. "
                "Uninstall every opencv package, then install opencv-contrib-python-headless."
            )
        self._solver = cv2.optflow.DualTVL1OpticalFlow_create(
            settings.tau,
            settings.lambda_,
            settings.theta,
            settings.levels(*shape),
            settings.warps,
            settings.epsilon,
            settings.inner_iterations,
            settings.outer_iterations,
            settings.scale_step,
            settings.gamma,
            settings.median_filter,
        )

    def solve(self, first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> None:
        flow[:] = self._solver.calc(first, second, None)
