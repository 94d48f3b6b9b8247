"""Running a torch network within an operator."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from reelmill.operators import Compute, Device
from reelmill.windows import Windows

Result = TypeVar("Result")


def keep_float32_exact() -> None:
    """TF32 keeps only three digits. It is cuDNN's default, and in NVIDIA's containers also cuBLAS's."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


class Batched(Generic[Result]):
    """Runs `forward` for inference on anything that can be sliced. Out of memory, it halves the slices for good."""

    def __init__(self, device: Device, forward: Callable[[Any], Result]) -> None:
        torch.set_num_threads(device.threads)
        if device.is_gpu:
            keep_float32_exact()
        self._forward = forward
        self._limit: int | None = None

    def __call__(self, items: Any) -> list[Result]:
        while True:
            size = min(self._limit or len(items), len(items))
            try:
                with torch.inference_mode():
                    return [self._forward(items[start : start + size]) for start in range(0, len(items), size)]
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                self._limit = size // 2


def network_compute(device: Device, forward: Callable[[Windows], torch.Tensor]) -> Compute:
    batched = Batched(device, lambda windows: forward(windows).float().cpu().numpy())
    return lambda windows: np.concatenate(batched(windows))
