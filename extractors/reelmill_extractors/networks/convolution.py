"""A 2D or 3D convolution with its bias, shortcut and activation, by the fastest route for its input."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from reelmill_extractors.networks.arrays import as_clips, channels_last, empty_maps, suits_cpu_kernels
from reelmill_extractors.networks.large_filters import WinogradStem, WinogradWide
from reelmill_extractors.networks.winograd import WinogradConv

# By oneDNN's names.
Activation = Literal["none", "relu", "swish"]

# The Numba kernels share out only large layers. Beyond this many threads, oneDNN's parallel convolution wins.
MAX_WINOGRAD_THREADS = 2
MIN_WINOGRAD_CHANNELS = 16
# With fewer tiles in a batch, reading Winograd's fourfold weights costs more than it saves.
MIN_WINOGRAD_TILES = 12
# bfloat16 doubles the speed of direct convolution, so only wide layers with many tiles still gain.
MIN_BFLOAT16_WINOGRAD_CHANNELS = 64
MIN_BFLOAT16_WINOGRAD_TILES = 48

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
HAS_BFLOAT16 = HAS_ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported()
# Intel's matrix units multiply bfloat16 faster than any saving in float32.
HAS_MATRIX_UNITS = HAS_ONEDNN and torch.cpu._is_amx_tile_supported()


@dataclass(frozen=True)
class Geometry:
    """One number for each of the [time,] height and width."""

    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int = 1

    @classmethod
    def keeping_size(cls, weight: Tensor) -> "Geometry":
        ones = (1,) * (weight.ndim - 2)
        return cls(ones, tuple(side // 2 for side in weight.shape[2:]), ones)


def _winograd_for(weight: Tensor, geometry: Geometry) -> Callable[..., Any] | None:
    """What makes this layer's kernel from its weight, bias and ReLU, if there is one."""
    is_halving = (geometry.stride, geometry.dilation, geometry.groups) == ((2, 2, 2), (1, 1, 1), 1)
    if is_halving and weight.shape[1:] in ((2, 7, 7, 7), (3, 7, 7, 7)) and len(weight) >= MIN_WINOGRAD_CHANNELS:
        return partial(WinogradStem, padding=geometry.padding)
    if geometry != Geometry.keeping_size(weight) or min(weight.shape[:2]) < MIN_WINOGRAD_CHANNELS:
        return None
    return {(3, 3): WinogradConv, (3, 3, 3): WinogradConv, (7, 7): WinogradWide}.get(tuple(weight.shape[2:]))


class Conv(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, geometry: Geometry, activation: Activation = "none") -> None:
        super().__init__()
        self.weight = nn.Parameter(channels_last(weight), requires_grad=False)
        self.bias = nn.Parameter(bias, requires_grad=False)
        self.geometry = geometry
        self.activation = activation
        self.may_overwrite_shortcut = False
        self._winograd = _winograd_for(weight, geometry)
        # The weights as each route wants them, and the weights that they were made from.
        self._prepared: dict[str, Any] = {}

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """(B, C, [T,] H, W) -> (B, C', ...). The `shortcut` is added before the activation."""
        if self.weight.requires_grad or not suits_cpu_kernels(x):
            return self._plain(x, shortcut)
        # The kernels check nothing, so torch is left to say what is wrong.
        if x.shape[1] != self.weight.shape[1] * self.geometry.groups or (x.ndim, x.dtype) != (
            self.weight.ndim,
            self.weight.dtype,
        ):
            return self._plain(x, shortcut)
        if shortcut is not None and not self._is_shaped_like_the_result(shortcut, x):
            return self._plain(x, shortcut)
        if self._gains_by_winograd(x):
            return self._by_winograd(x, shortcut)
        if HAS_ONEDNN if x.dtype == torch.float32 else HAS_BFLOAT16:
            return self._by_onednn(x, shortcut)
        return self._plain(x, shortcut)

    def __getstate__(self) -> dict[str, Any]:
        """oneDNN's tensors can be neither copied nor saved."""
        return vars(self) | {"_prepared": {}}

    def _plain(self, x: Tensor, shortcut: Tensor | None) -> Tensor:
        convolve = functional.conv2d if x.ndim == 4 else functional.conv3d
        y = convolve(x, self.weight, self.bias, **vars(self.geometry))
        if shortcut is not None:
            y = y + shortcut
        return self._activated(y)

    def _activated(self, y: Tensor) -> Tensor:
        if self.activation == "none":
            return y
        return y.relu_() if self.activation == "relu" else functional.silu(y, inplace=not y.requires_grad)

    def _result_size(self, x: Tensor) -> tuple[int, ...]:
        geometry = self.geometry
        axes = zip(
            x.shape[2:], self.weight.shape[2:], geometry.stride, geometry.padding, geometry.dilation, strict=True
        )
        return tuple((n + 2 * pad - dilation * (side - 1) - 1) // stride + 1 for n, side, stride, pad, dilation in axes)

    def _is_shaped_like_the_result(self, shortcut: Tensor, x: Tensor) -> bool:
        return shortcut.shape == (len(x), len(self.bias), *self._result_size(x)) and shortcut.dtype == x.dtype

    def _gains_by_winograd(self, x: Tensor) -> bool:
        if not self._winograd or torch.get_num_threads() > MAX_WINOGRAD_THREADS:
            return False
        tiles = len(x) * x.shape[2:-2].numel() * math.ceil(x.shape[-2] / 4) * math.ceil(x.shape[-1] / 4)
        if x.dtype == torch.float32 or not HAS_BFLOAT16:
            return tiles >= MIN_WINOGRAD_TILES
        is_wide = min(self.weight.shape[:2]) >= MIN_BFLOAT16_WINOGRAD_CHANNELS or self.weight.shape[-1] == 7
        return is_wide and tiles >= MIN_BFLOAT16_WINOGRAD_TILES and not HAS_MATRIX_UNITS

    def _by_winograd(self, x: Tensor, shortcut: Tensor | None) -> Tensor:
        assert self._winograd
        prepared = self._fresh()
        if "winograd" not in prepared:
            weight = self.weight.float().reshape(*self.weight.shape[:2], -1, *self.weight.shape[-2:])
            prepared["winograd"] = self._winograd(weight.numpy(), self.bias.float().numpy(), self.activation == "relu")
        y = empty_maps(x, len(self.bias), self._result_size(x))
        prepared["winograd"](
            as_clips(x), None if shortcut is None else as_clips(shortcut), as_clips(y), torch.get_num_threads()
        )
        return y if self.activation == "relu" else self._activated(y)

    def _by_onednn(self, x: Tensor, shortcut: Tensor | None) -> Tensor:
        """These are the operators that `torch.compile` emits, which needs a C++ compiler."""
        geometry = self.geometry.padding, self.geometry.stride, self.geometry.dilation, self.geometry.groups
        prepared = self._fresh()
        if "onednn" not in prepared:
            prepared["onednn"] = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *geometry, x.shape)
        layer = prepared["onednn"], self.bias, *geometry
        if shortcut is None:
            return torch.ops.mkldnn._convolution_pointwise(channels_last(x), *layer, self.activation, [], "")
        relu = "relu" if self.activation == "relu" else None
        y = channels_last(shortcut if self.may_overwrite_shortcut else shortcut.clone())
        torch.ops.mkldnn._convolution_pointwise_.binary(y, channels_last(x), *layer, "add", None, relu, [], None)
        return y if relu else self._activated(y)

    def _fresh(self) -> dict[str, Any]:
        """Weights that were moved, loaded or trained since must be prepared again."""
        origin = [(each.data_ptr(), each.is_inference() or each._version) for each in (self.weight, self.bias)]
        if self._prepared.get("origin") != origin:
            self._prepared = {"origin": origin}
        return self._prepared
