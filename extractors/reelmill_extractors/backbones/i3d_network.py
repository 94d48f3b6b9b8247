"""Inception-I3D (Carreira and Zisserman, 2017), for inference."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from reelmill_extractors.backbones.i3d_layers import MaxPool, Stem, unit

# Widths of a block's units: 1x1; reduction and 3x3; reduction and 3x3; 1x1 after the pool.
BLOCKS = {
    "3b": (64, 96, 128, 16, 32, 32),
    "3c": (128, 128, 192, 32, 96, 64),
    "4b": (192, 96, 208, 16, 48, 64),
    "4c": (160, 112, 224, 24, 64, 64),
    "4d": (128, 128, 256, 24, 64, 64),
    "4e": (112, 144, 288, 32, 64, 64),
    "4f": (256, 160, 320, 32, 128, 128),
    "5b": (256, 160, 320, 32, 128, 128),
    "5c": (384, 192, 384, 48, 128, 128),
}
BRANCH_UNITS = ("b0", "b1a", "b1b", "b2a", "b2b", "b3b")
FEATURES = 1024

# A unit's name -> the weight and bias of its convolution, with BatchNorm folded in.
Units = Callable[[str], tuple[Tensor, Tensor]]


class Mixed(nn.Module):
    """An inception block. The three 1x1 convolutions of its input run as one."""

    def __init__(self, units: Units, name: str) -> None:
        super().__init__()
        direct, reduce_wide, wide, reduce_narrow, narrow, pooled = (
            units(f"Mixed_{name}.{branch}") for branch in BRANCH_UNITS
        )
        weights, biases = zip(direct, reduce_wide, reduce_narrow, strict=True)
        self.widths = [len(bias) for bias in biases]
        self.pointwise = unit(torch.cat(weights), torch.cat(biases))
        self.wide = unit(*wide)
        self.narrow = unit(*narrow)
        self.pooled = nn.Sequential(MaxPool((3, 3, 3), (1, 1, 1)), unit(*pooled))

    def forward(self, x: Tensor) -> Tensor:
        direct, wide, narrow = self.pointwise(x).split(self.widths, dim=1)
        return torch.cat([direct, self.wide(wide), self.narrow(narrow), self.pooled(x)], dim=1)


class I3dNetwork(nn.Module):
    def __init__(self, units: Units, classifier: tuple[Tensor, Tensor]) -> None:
        super().__init__()
        stem = Stem(*units("Conv3d_1a_7x7"))
        self.channels = stem.weight.shape[1]
        self.layers = nn.Sequential(
            stem,
            MaxPool((1, 3, 3), (1, 2, 2)),
            unit(*units("Conv3d_2b_1x1")),
            unit(*units("Conv3d_2c_3x3")),
            MaxPool((1, 3, 3), (1, 2, 2)),
            *(Mixed(units, name) for name in ("3b", "3c")),
            MaxPool((3, 3, 3), (2, 2, 2)),
            *(Mixed(units, name) for name in ("4b", "4c", "4d", "4e", "4f")),
            MaxPool((2, 2, 2), (2, 2, 2)),
            *(Mixed(units, name) for name in ("5b", "5c")),
        )
        self.class_weight, self.class_bias = (nn.Parameter(tensor, requires_grad=False) for tensor in classifier)

    def forward(self, clips: Tensor) -> Tensor:
        """(B, C, T, H, W) in [-1, 1] -> (B, 1024)."""
        return self.feature_grid(clips).mean(dim=(1, 2))

    def feature_grid(self, clips: Tensor) -> Tensor:
        """(B, C, T, H, W) -> (B, H / 32, W / 32, 1024)."""
        steps = self.layers(clips.contiguous(memory_format=torch.channels_last_3d)).permute(0, 3, 4, 1, 2)
        # The published head averages pairs of steps first, so the two end steps count half.
        return steps.unfold(4, min(2, steps.shape[4]), 1).mean(dim=(4, 5))

    def logits(self, features: Tensor) -> Tensor:
        """(B, 1024) -> (B, classes): 400 for Kinetics."""
        return nn.functional.linear(features, self.class_weight, self.class_bias)
