"""The `hrnet` operator."""

from pathlib import Path

import numpy as np

from reelmill.operators import Device
from reelmill_extractors.pose.operators import CropSize, DetectingOperator
from reelmill_extractors.pose.top_down import Estimate
from reelmill_extractors.snippets import Precision


class Hrnet(DetectingOperator):
    version = 1
    unkeyed_at = {"precision": "float32"}

    flip_test: bool = True
    crop_size: CropSize = [192, 256]
    precision: Precision = "float32"

    def load_estimator(self, device: Device, weights: dict[str, Path]) -> Estimate:
        import torch

        from reelmill_extractors.pose.crop_estimator import CropEstimator
        from reelmill_extractors.pose.hrnet_network import load_hrnet

        dtype = getattr(torch, self.precision)
        network = load_hrnet(weights["weights"]).to(device.name, dtype)

        def maps(crops: torch.Tensor) -> list[np.ndarray]:
            return [network(crops.to(dtype)).float().cpu().numpy()]

        return CropEstimator(maps, weights["weights"], self.crop_size, self.flip_test, device)
