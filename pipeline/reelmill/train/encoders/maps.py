"""Encoders for heatmap volumes, (B, T, maps, size, size)."""

import torch
from torch import Tensor, nn

from reelmill.train.data.inputs import Input
from reelmill.train.data.steps import Steps
from reelmill.train.encoders.sequences import residuals

# A coarse grid keeps where the limbs are, which a global mean would lose.
GRID = 4
PA3D_MIXES = 6


def _strided(inputs: int, outputs: int, stride: int = 2) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]


def grid_means(maps: Tensor) -> Tensor:
    """(..., H, W) -> (..., GRID, GRID). Adaptive pooling gives the same, but no repeatable gradient on CUDA."""
    down, across = (nn.functional.adaptive_avg_pool1d(torch.eye(size), GRID) for size in maps.shape[-2:])
    return (maps.flatten(-2) @ torch.kron(down, across).to(maps)).unflatten(-1, (GRID, GRID))


class Volume(nn.Module):
    """As in PoseC3D, time is never strided, and the first layers see single frames."""

    def __init__(self, maps: int, channels: int) -> None:
        super().__init__()
        self.frames = nn.Sequential(*_strided(maps, 24), *_strided(24, 32))
        conv = nn.Conv3d(32, 48, 3, (1, 2, 2), 1, bias=False)
        self.volume = nn.Sequential(conv, nn.BatchNorm3d(48), nn.ReLU())
        self.project = nn.Sequential(nn.Linear(48 * GRID**2, channels), nn.LayerNorm(channels), nn.ReLU())

    def forward(self, stream: Steps) -> Steps:
        frames = self.frames(stream.values.flatten(0, 1).contiguous(memory_format=torch.channels_last)).unflatten(
            0, stream.mask.shape
        )
        volume = self.volume(frames.transpose(1, 2).contiguous(memory_format=torch.channels_last_3d))
        cells = grid_means(volume.transpose(1, 2))
        return stream.holding(self.project(cells.reshape(*stream.mask.shape, -1)))


class StackedMaps(nn.Module):
    """PA3D's temporal pose convolution mixes each map's T frames into six, and a 2D network reads the stack."""

    def __init__(self, maps: int, steps: int, channels: int) -> None:
        super().__init__()
        self.mix = nn.Parameter(torch.randn(maps, PA3D_MIXES, steps) / steps**0.5)
        layers: list[nn.Module] = []
        inputs = maps * PA3D_MIXES
        for number, outputs in enumerate((32, 32, 64, 64, channels, channels)):
            layers += _strided(inputs, outputs, stride=2 - number % 2)
            inputs = outputs
        self.layers = nn.Sequential(*layers)

    def forward(self, stream: Steps) -> Steps:
        stack = torch.einsum("btchw,cnt->bcnhw", stream.values, self.mix).flatten(1, 2)
        return stream.holding(self.layers(stack).mean(dim=(2, 3))[:, None])


def conv3d(spec: Input, width: int) -> list[nn.Module]:
    return [Volume(width, spec.channels), *residuals(spec.channels)]


def pa3d(spec: Input, width: int) -> list[nn.Module]:
    return [StackedMaps(width, spec.steps, spec.channels), nn.Identity(), nn.Identity(), nn.Identity()]
