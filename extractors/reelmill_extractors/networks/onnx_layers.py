"""The ONNX operators of convolutional networks, as torch's. Each takes and gives (B, C, H, W) maps."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import fx, nn
from torch.nn import functional

# A map, a constant, or an optional input that is left out.
Value = fx.Node | np.ndarray | None
Attributes = dict[str, Any]


class Call(NamedTuple):
    target: nn.Module | Callable[..., Any]
    arguments: tuple[Any, ...]


def _filled(module: nn.Module, **arrays: np.ndarray) -> nn.Module:
    for name, array in arrays.items():
        setattr(module, name, nn.Parameter(torch.tensor(array), requires_grad=False))
    return module.eval()


def _padding(attributes: Attributes) -> tuple[int, int] | None:
    top, left, bottom, right = attributes.get("pads", (0, 0, 0, 0))
    is_even = (top, left) == (bottom, right) and attributes.get("auto_pad", b"NOTSET") == b"NOTSET"
    return (top, left) if is_even else None


def _convolution(kind: Any, attributes: Attributes, x: Value, weight: Value, bias: Value = None) -> Call | None:
    if not isinstance(weight, np.ndarray) or isinstance(bias, fx.Node) or "output_shape" in attributes:
        return None
    if (padding := _padding(attributes)) is None:
        return None
    groups = attributes.get("group", 1)
    channels = weight.shape[1] * groups, weight.shape[0]
    options = {"stride": attributes.get("strides", 1), "dilation": attributes.get("dilations", 1), "groups": groups}
    if kind is nn.ConvTranspose2d:
        channels = channels[::-1]
        options["output_padding"] = attributes.get("output_padding", 0)
    module = kind(*channels, weight.shape[2:], padding=padding, bias=False, device="meta", **options)
    return Call(_filled(module, weight=weight, **({} if bias is None else {"bias": bias})), (x,))


def _batch_norm(attributes: Attributes, x: Value, *constants: Any) -> Call | None:
    if not all(isinstance(each, np.ndarray) for each in constants) or attributes.get("training_mode"):
        return None
    arrays = dict(zip(("weight", "bias", "running_mean", "running_var"), constants, strict=True))
    return Call(_filled(nn.BatchNorm2d(len(constants[0]), attributes.get("epsilon", 1e-5)), **arrays), (x,))


def _max_pool(attributes: Attributes, x: Value) -> Call | None:
    padding = _padding(attributes)
    size = tuple(attributes["kernel_shape"])
    if padding is None or attributes.get("ceil_mode") or set(attributes.get("dilations", [1])) != {1}:
        return None
    if any(2 * each > side for each, side in zip(padding, size, strict=True)):
        return None
    return Call(nn.MaxPool2d(size, tuple(attributes.get("strides", (1, 1))), padding), (x,))


def _multiply(_: Attributes, x: Value, other: Value) -> Call | None:
    if not isinstance(other, fx.Node):
        return None
    is_silu = other.target is torch.sigmoid and other.args[0] is x
    return Call(functional.silu, (x,)) if is_silu else Call(operator.mul, (x, other))


def _clip(attributes: Attributes, x: Value, low: Any = None, high: Any = None) -> Call | None:
    if isinstance(low, fx.Node) or isinstance(high, fx.Node):
        return None
    low = attributes.get("min", -np.inf) if low is None else low.item()
    high = attributes.get("max", np.inf) if high is None else high.item()
    return Call(torch.clamp, (x, low, high))


def _hard_sigmoid(x: torch.Tensor, slope: float, offset: float) -> torch.Tensor:
    return (x * slope + offset).clamp(0, 1)


def _concatenate(attributes: Attributes, *maps: Value) -> Call | None:
    are_maps = all(isinstance(each, fx.Node) for each in maps)
    return Call(torch.cat, (maps, 1)) if are_maps and attributes["axis"] == 1 else None


def _resize(
    attributes: Attributes, x: Value, _: Value = None, scales: Value = None, sizes: Value = None
) -> Call | None:
    """Only by repeating pixels."""
    rules = [attributes.get(name) for name in ("coordinate_transformation_mode", "nearest_mode", "axes")]
    if attributes.get("mode", b"nearest") != b"nearest" or rules != [b"asymmetric", b"floor", None]:
        return None
    if sizes is not None or not isinstance(scales, np.ndarray) or scales[:2].tolist() != [1, 1] or (scales % 1).any():
        return None
    return Call(nn.Upsample(scale_factor=tuple(scales[2:].tolist())), (x,))


def _slice(_: Attributes, x: Value, *constants: Any) -> Call | None:
    if len(constants) != 4 or not all(isinstance(each, np.ndarray) for each in constants):
        return None
    parts = [slice(None)] * 4
    for start, stop, axis, step in np.transpose(constants).tolist():
        if axis % 4 == 0 or step < 1:
            return None
        parts[axis] = slice(start, min(stop, 2**31), step)
    return Call(operator.getitem, (x, tuple(parts)))


# From a node's attributes and inputs, of which the first is a map. None leaves the node to ONNX Runtime.
Layers = dict[str, Callable[..., Call | None]]
LAYERS: Layers = {
    "Add": lambda _, x, other: Call(operator.add, (x, other)) if isinstance(other, fx.Node) else None,
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "Concat": _concatenate,
    "Conv": lambda *node: _convolution(nn.Conv2d, *node),
    "ConvTranspose": lambda *node: _convolution(nn.ConvTranspose2d, *node),
    "GlobalAveragePool": lambda _, x: Call(functional.adaptive_avg_pool2d, (x, 1)),
    "HardSigmoid": lambda given, x: Call(_hard_sigmoid, (x, given.get("alpha", 0.2), given.get("beta", 0.5))),
    "MaxPool": _max_pool,
    "Mul": _multiply,
    "Relu": lambda _, x: Call(torch.relu, (x,)),
    "Resize": _resize,
    "Sigmoid": lambda _, x: Call(torch.sigmoid, (x,)),
    "Slice": _slice,
}
