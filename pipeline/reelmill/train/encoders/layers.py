"""Layers for (B, T, channels). Torch's own want channels first, and are slower so."""

from torch import Tensor, nn


class TimeConv(nn.Module):
    """Convolution over time with zero padding: (B, T, inputs) -> (B, T / stride, outputs). `size` is odd."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.linear = nn.Linear(size * inputs, outputs, bias=False)
        self.size = size
        self.stride = stride
        self.dilation = dilation

    def forward(self, x: Tensor) -> Tensor:
        # As an image of one line. Only two-dimensional convolutions have fast kernels for channels last.
        image = x[:, None].permute(0, 3, 1, 2)
        kernel = self.linear.weight.unflatten(1, (1, self.size, -1)).permute(0, 3, 1, 2)
        padding = (0, self.dilation * (self.size // 2))
        result = nn.functional.conv2d(image, kernel, None, (1, self.stride), padding, (1, self.dilation))
        return result.permute(0, 2, 3, 1)[:, 0]


class ChannelNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, 1)).view_as(x)


def zeroed(layer: nn.Linear) -> nn.Linear:
    """So that it starts by adding nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
