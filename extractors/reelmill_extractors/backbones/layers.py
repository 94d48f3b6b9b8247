"""3D convolution and pooling with TensorFlow's SAME padding, each by the fastest route for its input."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from reelmill_extractors.backbones.cpu.pooling import max_pool
from reelmill_extractors.backbones.cpu.winograd import WinogradConv

Triple = tuple[int, int, int]

# The Numba kernels use one thread. Beyond this many, torch's parallel convolution wins.
MAX_WINOGRAD_THREADS = 2
# On smaller maps, reading Winograd's fourfold weights costs more than it saves.
MIN_WINOGRAD_PIXELS = 100


def _same_padding(x: Tensor, kernel: tuple[int, ...], stride: tuple[int, ...]) -> list[tuple[int, int]]:
    """Before and after, for time, height and width. An odd total puts the extra one after."""
    totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in zip(x.shape[2:], kernel, stride, strict=True)]
    return [(total // 2, total - total // 2) for total in totals]


def _pad(x: Tensor, padding: list[tuple[int, int]]) -> Tensor:
    return functional.pad(x, [side for pair in reversed(padding) for side in pair])


def _suits_cpu_kernels(x: Tensor) -> bool:
    is_recorded = x.requires_grad or torch.jit.is_tracing() or torch.compiler.is_compiling()
    return not is_recorded and x.is_cpu and x.dtype == torch.float32 and x.stride(1) == 1


def _channels_last(x: Tensor) -> np.ndarray:
    return x.permute(0, 2, 3, 4, 1).numpy()


def _channels_first(x: np.ndarray) -> Tensor:
    return torch.from_numpy(x).permute(0, 4, 1, 2, 3)


class Conv(nn.Module):
    """Convolution, bias and ReLU: (B, C, T, H, W) -> (B, C', T / stride, H / stride, W / stride)."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.contiguous(memory_format=torch.channels_last_3d), requires_grad=False)
        self.bias = nn.Parameter(bias, requires_grad=False)
        self.stride = stride
        self._winograd: WinogradConv | None = None

    def forward(self, x: Tensor) -> Tensor:
        side = self.weight.shape[-1]
        if side == 1:
            pixels = functional.linear(x.permute(0, 2, 3, 4, 1), self.weight.flatten(1), self.bias)
            return pixels.relu_().permute(0, 4, 1, 2, 3)
        if self.stride > 1:
            x = _pad(x, _same_padding(x, (side,) * 3, (self.stride,) * 3))
            padding = 0
        else:
            padding = side // 2
        if not _suits_cpu_kernels(x) or self.weight.requires_grad:
            return functional.conv3d(x, self.weight, self.bias, self.stride, padding).relu_()
        is_large = x.shape[3] * x.shape[4] >= MIN_WINOGRAD_PIXELS
        if side == 3 and is_large and torch.get_num_threads() <= MAX_WINOGRAD_THREADS:
            self._winograd = self._winograd or WinogradConv(self.weight.numpy(), self.bias.numpy())
            return _channels_first(self._winograd(_channels_last(x)))
        if torch.backends.mkldnn.is_available():
            # Left to choose, torch takes its slow path for small inputs.
            sizes = (padding,) * 3, (self.stride,) * 3, (1, 1, 1)
            x = x.contiguous(memory_format=torch.channels_last_3d)
            return torch.mkldnn_convolution(x, self.weight, self.bias, *sizes, 1).relu_()
        return functional.conv3d(x, self.weight, self.bias, self.stride, padding).relu_()


class MaxPool(nn.Module):
    """For inputs that follow a ReLU, so that padding with zeros is exact."""

    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self.kernel = kernel
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        padding = _same_padding(x, self.kernel, self.stride)
        if _suits_cpu_kernels(x):
            before = tuple(pair[0] for pair in padding)
            return _channels_first(max_pool(_channels_last(x), self.kernel, self.stride, before))
        return functional.max_pool3d(_pad(x, padding), self.kernel, self.stride)
