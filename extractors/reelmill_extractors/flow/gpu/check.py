"""Checking the GPU kernels against the CPU's before trusting them with a dataset."""

from importlib.util import find_spec

import numpy as np

from reelmill.errors import MachineError
from reelmill.streams import to_numpy
from reelmill_extractors.flow.cpu.solver import CpuSolver
from reelmill_extractors.flow.pairs import Estimator
from reelmill_extractors.flow.settings import Tvl1Settings

TOLERANCE_PIXELS = 0.02
CURE = "Set `run: {device: cpu}` to compute on the CPU."


def probe_pair(height: int = 40, width: int = 52) -> np.ndarray:
    """(2, H, W) uint8: a smooth pattern that grows a little about its centre."""
    y, x = np.mgrid[:height, :width] - np.array([height, width])[:, None, None] / 2
    patterns = [np.sin(s * x / 3) * np.cos(s * y / 4) + np.sin(s * (x + 2 * y) / 7) for s in (1.0, 0.97)]
    return (128 + 60 * np.stack(patterns)).astype(np.uint8)


def check_against_cpu(estimate: Estimator, settings: Tvl1Settings, device: str) -> None:
    grey = probe_pair()
    expected = np.zeros((*grey.shape[1:], 2), np.float32)
    CpuSolver((grey.shape[1], grey.shape[2]), settings).solve(grey[0], grey[1], expected)
    try:
        found = to_numpy(estimate(grey))[0]
    except Exception as error:  # Triton's compiler and the driver raise many kinds.
        raise MachineError(f"TV-L1 cannot run on {device} ({type(error).__name__}: {error}). {CURE}") from error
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

    solver = GpuSolver(settings, device)
    check_against_cpu(solver, settings, device)
    return solver
