"""The `openpose` operator."""

from pathlib import Path

from pydantic import Field

from reelmill.operators import Compute, Device
from reelmill_extractors.pose.operators import PoseOperator


class OpenPose(PoseOperator):
    version = 1
    is_sequential = True

    max_people: int = Field(2, ge=1, le=100)
    # Frames are resized to this height for the network.
    height: int = Field(368, ge=32, le=2048)

    def batch_size(self, device: Device) -> int:
        return 32 if device.is_gpu else 2

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        from reelmill_extractors.pose.openpose_estimator import BottomUp

        return BottomUp(weights["weights"], self.height, self.max_people, device)
