"""Running a torch network within an operator."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from reelmill.operators import Compute, Device
from reelmill.windows import Windows

Result = TypeVar("Result")

# Only torch's own GPU allocator raises `OutOfMemoryError`. CUDA, cuBLAS, cuDNN and the CPU's allocator say this.
OUT_OF_MEMORY_SIGNS = ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED", "can't allocate memory")


def keep_float32_exact() -> None:
    """TF32 keeps only three digits. It is cuDNN's default, and in NVIDIA's containers also cuBLAS's."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in OUT_OF_MEMORY_SIGNS)


def normalised(pixels: np.ndarray, mean: Sequence[float], spread: Sequence[float], device: str) -> torch.Tensor:
    """(B, H, W, 3) uint8 -> (B, 3, H, W) float32, with channels last."""
    # Whole lines vectorise, and triples do not.
    means, spreads = (torch.tensor([*values], device=device).repeat(pixels.shape[2]) for values in (mean, spread))
    lines = torch.from_numpy(pixels).to(device).flatten(2).float()
    return lines.sub_(means).div_(spreads).view(pixels.shape).permute(0, 3, 1, 2)


class Batched(Generic[Result]):
    """Runs `forward` for inference on anything that can be sliced. Out of memory, it halves the slices for good."""

    def __init__(self, device: Device, forward: Callable[[Any], Result], most_on_a_cpu: int | None = None) -> None:
        torch.set_num_threads(device.threads)
        if device.is_gpu:
            keep_float32_exact()
        self._forward = forward
        self._limit = None if device.is_gpu else most_on_a_cpu

    def __call__(self, items: Any) -> list[Result]:
        while True:
            size = min(self._limit or len(items), len(items))
            try:
                with torch.inference_mode():
                    return [self._forward(items[start : start + size]) for start in range(0, len(items), size)]
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                self._limit = size // 2


def network_compute(device: Device, forward: Callable[[Windows], torch.Tensor]) -> Compute:
    batched = Batched(device, lambda windows: forward(windows).float().cpu().numpy())
    return lambda windows: np.concatenate(batched(windows))
