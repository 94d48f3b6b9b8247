"""Handing torch's tensors to the Numba kernels, without a copy."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def suits_cpu_kernels(x: Tensor) -> bool:
    is_recorded = x.requires_grad or torch.jit.is_tracing() or torch.compiler.is_compiling()
    return not is_recorded and x.is_cpu and x.dtype in (torch.float32, torch.bfloat16)


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last if x.ndim == 4 else torch.channels_last_3d)


def padded(x: Tensor, padding: list[tuple[int, int]], value: float = 0) -> Tensor:
    """`padding` is before and after each of the [time,] height and width."""
    return functional.pad(x, [side for pair in reversed(padding) for side in pair], value=value)


def empty_maps(like: Tensor, channels: int, size: tuple[int, ...]) -> Tensor:
    """(B, channels, *size), with channels last."""
    return torch.empty((len(like), *size, channels), dtype=like.dtype).movedim(-1, 1)


def as_clips(x: Tensor) -> np.ndarray:
    """(B, C, [T,] H, W) -> (B, T, H, W, C). It is a view of a tensor whose channels are last."""
    pixels = x.movedim(1, -1).contiguous()
    array = (pixels.view(torch.int16) if x.dtype == torch.bfloat16 else pixels).numpy()
    return array if x.ndim == 5 else array[:, None]
