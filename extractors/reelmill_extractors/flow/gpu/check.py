"""Checking the GPU kernels against the CPU's before trusting them with a dataset."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from reelmill.errors import MachineError
from reelmill.streams import to_numpy
from reelmill_extractors.flow.cpu.solver import CpuSolver
from reelmill_extractors.flow.pairs import Estimator, consecutive_pairs
from reelmill_extractors.flow.settings import Tvl1Settings

TOLERANCE_PIXELS = 0.02
CURE = "Set `run: {device: cpu}` to compute on the CPU."


def probe_pair(height: int, width: int) -> np.ndarray:
    """(2, H, W) uint8: a pattern whose middle moves."""
    y, x = np.mgrid[:height, :width]
    bump = (np.sin(np.pi * y / (height - 1)) * np.sin(np.pi * x / (width - 1))) ** 2
    patterns = [np.sin((x - s * bump) / 2) + np.cos((y + s * bump) / 2.5) for s in (0, 1.5)]
    return (128 + 60 * np.stack(patterns)).astype(np.uint8)


def check_against_cpu(make: Callable[[Tvl1Settings], Estimator], settings: Tvl1Settings, device: str) -> None:
    # A short solve runs every kernel. A long one can amplify rounding until correct kernels disagree.
    settings = replace(settings, scales=2, scale_step=0.8, warps=1, inner_iterations=8, outer_iterations=2)
    # Triton compiles other code for sizes that 16 divides. These two levels are 48 x 64 and 38 x 51.
    grey = probe_pair(48, 64)
    expected = np.zeros((*grey.shape[1:], 2), np.float32)
    CpuSolver((grey.shape[1], grey.shape[2]), settings).solve(grey[0], grey[1], expected)
    try:
        found = to_numpy(make(settings)(grey, consecutive_pairs(grey)))[0]
    except Exception as error:  # Triton's compiler and the driver raise many kinds.
        needs = "Triton needs a C compiler and Python's headers."
        raise MachineError(f"TV-L1 cannot run on {device} ({type(error).__name__}: {error}). {needs} {CURE}") from error
    distance = np.linalg.norm(found - expected, axis=-1).mean()
    if not distance <= TOLERANCE_PIXELS:
        raise MachineError(
            f"TV-L1 on {device} is {distance:.3f} px from the CPU's result on a test pair, "
            f"over the limit of {TOLERANCE_PIXELS}. {CURE}"
        )


def checked_gpu_solver(settings: Tvl1Settings, device: str) -> Estimator:
    if not find_spec("triton"):
        raise MachineError(f"TV-L1 on {device} needs Triton, which comes with torch's CUDA builds for Linux. {CURE}")
    from reelmill_extractors.flow.gpu.solver import GpuSolver

    check_against_cpu(partial(GpuSolver, device=device), settings, device)
    return GpuSolver(settings, device)
