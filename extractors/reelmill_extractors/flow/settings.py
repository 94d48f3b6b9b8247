"""The parameters of dual TV-L1, and the pyramid that they imply."""

import math
from dataclasses import dataclass
from typing import Any

MIN_LEVEL_PIXELS = 16
# The presets' pyramids and the default bound suit frames with this short side. In larger ones all motion is larger.
USUAL_SHORT_SIDE = 256
USUAL_BOUND_PIXELS = 20.0

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    # A steeper pyramid reaches as far with a third of the pixels. docs/performance.md has the errors.
    "fast": {
        "lambda_": 0.2,
        "scales": 4,
        "scale_step": 0.5,
        "warps": 3,
        "epsilon": 0.02,
        "inner_iterations": 15,
        "outer_iterations": 1,
    },
}


@dataclass(frozen=True)
class Tvl1Settings:
    """The parameters and defaults of `cv2.optflow.DualTVL1OpticalFlow`, which has no `follow_size`."""

    tau: float = 0.25
    lambda_: float = 0.15
    theta: float = 0.3
    scales: int = 5
    scale_step: float = 0.8
    warps: int = 5
    epsilon: float = 0.01
    inner_iterations: int = 30
    outer_iterations: int = 10
    gamma: float = 0.0
    median_filter: int = 5
    follow_size: bool = True

    def __post_init__(self) -> None:
        rules = {
            "above 0": (("tau", "lambda_", "theta", "epsilon"), lambda value: value > 0),
            "at least 1": (("scales", "warps", "inner_iterations", "outer_iterations"), lambda value: value >= 1),
            "between 0 and 1": (("scale_step",), lambda value: 0 < value < 1),
            "at least 0": (("gamma",), lambda value: value >= 0),
            "1 (off), 3 or 5": (("median_filter",), lambda value: value in (1, 3, 5)),
        }
        for allowed, (names, is_allowed) in rules.items():
            for name in names:
                if not is_allowed(getattr(self, name)):
                    raise ValueError(f"{name.rstrip('_')} should be {allowed}, not {getattr(self, name)}")

    @classmethod
    def of(cls, preset: str, **overrides: Any) -> "Tvl1Settings":
        if preset not in PRESETS:
            raise ValueError(f"preset should be {' or '.join(PRESETS)}, not {preset}")
        return cls(**PRESETS[preset] | overrides)

    def constants(self, height: int, width: int) -> tuple[float, ...]:
        """For the kernels: the data step's limit, theta, the dual step, gamma, and the summed change that is enough."""
        enough = self.epsilon**2 * height * width
        return tuple(map(float, (self.lambda_ * self.theta, self.theta, self.tau / self.theta, self.gamma, enough)))

    def zoom(self, height: int, width: int) -> float:
        """How many times further than usual the flow must reach in frames of this size."""
        return max(1.0, min(height, width) / USUAL_SHORT_SIDE) if self.follow_size else 1.0

    def levels(self, height: int, width: int) -> int:
        """A preset's pyramid grows until its top is as small as at the usual size. Any other is the user's choice."""
        presets = [self.of(name) for name in PRESETS]
        if all((self.scales, self.scale_step) != (preset.scales, preset.scale_step) for preset in presets):
            return self.scales
        return self.scales + math.ceil(round(math.log(self.zoom(height, width), 1 / self.scale_step), 6))

    def level_shapes(self, height: int, width: int) -> list[tuple[int, int]]:
        """Each pyramid level's height and width, finest first."""
        shapes = [(height, width)]
        for _ in range(1, self.levels(height, width)):
            height = round(height * self.scale_step)
            width = round(width * self.scale_step)
            if min(height, width) < MIN_LEVEL_PIXELS:
                break
            shapes.append((height, width))
        return shapes
