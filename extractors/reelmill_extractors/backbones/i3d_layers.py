"""I3D's layers, which pad as TensorFlow's SAME does."""

from torch import Tensor, nn

from reelmill_extractors.networks.arrays import padded
from reelmill_extractors.networks.convolution import Conv, Geometry
from reelmill_extractors.networks.pooling import Sizes, max_pool


def _same_padding(x: Tensor, kernel: Sizes, stride: Sizes) -> list[tuple[int, int]]:
    """Before and after, for time, height and width. An odd total puts the extra one after."""
    totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in zip(x.shape[2:], kernel, stride, strict=True)]
    return [(total // 2, total - total // 2) for total in totals]


def unit(weight: Tensor, bias: Tensor) -> Conv:
    return Conv(weight, bias, Geometry.keeping_size(weight), "relu")


class Stem(Conv):
    """(B, C, T, H, W) -> (B, C', T / 2, H / 2, W / 2)."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__(weight, bias, Geometry((2, 2, 2), (0, 0, 0), (1, 1, 1)), "relu")

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        padding = _same_padding(x, self.weight.shape[2:], self.geometry.stride)
        return super().forward(padded(x, padding), shortcut)


class MaxPool(nn.Module):
    def __init__(self, kernel: Sizes, stride: Sizes) -> None:
        super().__init__()
        self.kernel = kernel
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        return max_pool(x, self.kernel, self.stride, _same_padding(x, self.kernel, self.stride))
