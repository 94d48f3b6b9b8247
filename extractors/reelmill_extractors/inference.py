"""Running a torch network as an operator."""

from collections.abc import Callable

import numpy as np
import torch

from reelmill.operators import Compute, Device
from reelmill.windows import Windows


def network_compute(device: Device, forward: Callable[[Windows], torch.Tensor]) -> Compute:
    """Run `forward` for inference. When memory runs out, batches are halved from then on."""
    torch.set_num_threads(device.threads)
    limit: int | None = None

    def compute(windows: Windows) -> np.ndarray:
        nonlocal limit
        while True:
            size = min(limit or len(windows), len(windows))
            try:
                # TF32, cuDNN's default, keeps only three digits.
                with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                    parts = [forward(windows[start : start + size]) for start in range(0, len(windows), size)]
                return torch.cat(parts).float().cpu().numpy()
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                limit = size // 2

    return compute
