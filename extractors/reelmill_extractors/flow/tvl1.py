"""The `tvl1` operator."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from reelmill.errors import SampleError
from reelmill.operators import Compute, Device, Earlier, Parameters, Transform
from reelmill.streams import Array
from reelmill.windows import Window, Windows
from reelmill_extractors.flow.estimate import MIN_FRAME_PIXELS, make_estimator
from reelmill_extractors.flow.settings import USUAL_BOUND_PIXELS, Tvl1Settings


class Tvl1(Transform):
    """Dual TV-L1 optical flow, (T, H, W, 2) pixels as (x, y). Row i runs from frame i to i + 1; the last repeats."""

    version = 1
    corrections = 1
    takes = ("frames",)
    gives = "flow"
    added_settings = ("follow_size",)
    mixes_samples = True

    backend: Literal["reelmill", "opencv"] = "reelmill"
    bound: PositiveFloat = USUAL_BOUND_PIXELS
    preset: Literal["default", "fast"] = "default"
    # Whether the default bound and a preset's pyramid grow with large frames.
    follow_size: bool = True
    # Each of these overrides the preset.
    tau: float | None = None
    lambda_: float | None = Field(None, alias="lambda")
    theta: float | None = None
    scales: int | None = None
    scale_step: float | None = None
    warps: int | None = None
    epsilon: float | None = None
    inner_iterations: int | None = None
    outer_iterations: int | None = None
    gamma: float | None = None
    median_filter: int | None = None

    @model_validator(mode="after")
    def _has_valid_settings(self) -> Self:
        self._settings()
        return self

    def _settings(self) -> Tvl1Settings:
        overrides = self.model_dump(include={field.name for field in fields(Tvl1Settings)}, exclude_none=True)
        return Tvl1Settings.of(self.preset, **overrides)

    def parameters(self) -> Parameters:
        resolved = {name.rstrip("_"): value for name, value in asdict(self._settings()).items()}
        if self.follow_size:
            del resolved["follow_size"]
        return {"backend": self.backend, "bound": self.bound, **resolved}

    def int8_bound(self, row_shape: tuple[int, ...]) -> float:
        if self.bound != USUAL_BOUND_PIXELS:
            return self.bound
        return self.bound * self._settings().zoom(*row_shape[:2])

    def why_outdated(self, earlier: Earlier) -> str | None:
        width, height = earlier.input_type.frame_size(earlier.facts) or (0, 0)
        settings = self._settings()
        if settings.levels(height, width) == settings.scales and self.int8_bound((height, width)) == self.bound:
            return None
        return f"its flow could not follow fast motion in frames of {width}x{height}"

    def sliding_window(self) -> Window:
        return Window(size=2, edges="repeat")

    def batch_size(self, device: Device) -> int:
        return 64 if device.is_gpu else 8 * device.threads

    def uses_gpu(self) -> bool:
        return self.backend == "reelmill"

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        import cv2

        # OpenCV ignores the usual thread limits, and the estimator already spreads pairs over threads.
        cv2.setNumThreads(1)
        estimate = make_estimator(self._settings(), self.backend, device.name, device.threads)

        def compute(windows: Windows) -> Array:
            if min(windows.rows[0].shape[:2]) < MIN_FRAME_PIXELS:
                raise SampleError(f"flow needs frames of {MIN_FRAME_PIXELS} pixels a side. Set short_side in `decode`")
            grey = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in windows.rows])
            return estimate(grey, windows.indices)

        return compute
