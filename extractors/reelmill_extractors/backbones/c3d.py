"""The `c3d` operator."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from reelmill.operators import Compute, Device, WeightsName
from reelmill_extractors.snippets import Precision, SnippetOperator


class C3d(SnippetOperator):
    """C3D's fc6 after its ReLU: (T, 4096)."""

    version = 1
    takes = ("frames",)
    gives = "features"

    weights: WeightsName
    window: Literal[16] = 16
    stride: int = Field(8, ge=1, le=10**9)
    precision: Precision = "float32"

    def batch_size(self, device: Device) -> int:
        return 32 if device.is_gpu else 2

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        import torch

        from reelmill_extractors.backbones.c3d_network import load_c3d, network_input
        from reelmill_extractors.inference import network_compute

        dtype = getattr(torch, self.precision)
        network = load_c3d(weights["weights"]).to(device.name, dtype)
        return network_compute(device, lambda windows: network(network_input(windows, device.name).to(dtype)))
