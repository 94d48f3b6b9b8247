"""Layers for (B, T, channels). At these sizes torch's own, which want channels first, are slower."""

import torch
from torch import Tensor, nn


class TimeConv(nn.Module):
    """Convolution over time with zero padding, as one matrix product: (B, T, inputs) -> (B, T / stride, outputs)."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.linear = nn.Linear(size * inputs, outputs, bias=False)
        self.offsets = range(0, size * dilation, dilation)
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        reach = self.offsets[-1] // 2
        padded = nn.functional.pad(x, (0, 0, reach, reach))
        return self.linear(torch.cat([padded[:, at : at + x.shape[1] : self.stride] for at in self.offsets], dim=2))


class ChannelNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, 1)).view_as(x)


def zeroed(layer: nn.Linear) -> nn.Linear:
    """So that it starts by adding nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
