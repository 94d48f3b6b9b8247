"""TV-L1 for a run of frames, on whichever backend is asked for."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from reelmill.streams import to_numpy
from reelmill_extractors.flow.pairs import Estimator, consecutive_pairs, moving_pairs
from reelmill_extractors.flow.settings import Tvl1Settings

MIN_FRAME_PIXELS = 4


class PairSolver(Protocol):
    def solve(self, first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> None: ...


class _OnCores:
    """Gives each thread its own solver and a run of consecutive pairs, which share their pyramids."""

    def __init__(self, make_solver: Callable[[tuple[int, int]], PairSolver], threads: int) -> None:
        self._make_solver = make_solver
        self._threads = threads
        self._shape = (0, 0)
        self._solvers: list[PairSolver] = []

    def __call__(self, grey: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        if grey.shape[1:] != self._shape:
            self._shape = (grey.shape[1], grey.shape[2])
            self._solvers = []
        flow = np.zeros((len(pairs), *self._shape, 2), np.float32)
        runs = [run for run in np.array_split(moving_pairs(grey, pairs), self._threads) if len(run)]
        self._solvers += [self._make_solver(self._shape) for _ in runs[len(self._solvers) :]]

        def solve(solver: PairSolver, run: np.ndarray) -> None:
            for pair in run:
                first, second = pairs[pair]
                solver.solve(grey[first], grey[second], flow[pair])

        with ThreadPoolExecutor(self._threads) as pool:
            list((pool.map if len(runs) > 1 else map)(solve, self._solvers, runs))
        return flow


@lru_cache(maxsize=4)
def _gpu_estimator(settings: Tvl1Settings, device: str) -> Estimator:
    from reelmill_extractors.flow.gpu.check import checked_gpu_solver

    return checked_gpu_solver(settings, device)


def make_estimator(settings: Tvl1Settings, backend: str, device: str, threads: int) -> Estimator:
    """On a GPU the estimator's result is a tensor that stays there."""
    if backend == "opencv":
        from reelmill_extractors.flow.opencv import OpenCvSolver

        return _OnCores(lambda shape: OpenCvSolver(shape, settings), threads)
    if device != "cpu":
        return _gpu_estimator(settings, device)
    from reelmill_extractors.flow.cpu.solver import CpuSolver

    return _OnCores(lambda shape: CpuSolver(shape, settings), threads)


def tvl1_flow(
    grey: np.ndarray,
    *,
    device: str = "cpu",
    threads: int = 1,
    preset: str = "default",
    backend: str = "reelmill",
    **parameters: Any,
) -> np.ndarray:
    """Dual TV-L1 optical flow: (N, H, W) uint8 -> (N - 1, H, W, 2) float32 pixels, as (x, y).

    Row i runs from frame i to frame i + 1. `parameters` are the fields of `Tvl1Settings`.
    """
    grey = np.asarray(grey)
    device = str(device)
    if grey.dtype != np.uint8 or grey.ndim != 3 or not len(grey) or min(grey.shape[1:]) < MIN_FRAME_PIXELS:
        raise ValueError(
            f"Expected grey frames as (N, H, W) uint8, at least {MIN_FRAME_PIXELS} pixels a side, "
            f"but got {grey.shape} {grey.dtype}."
        )
    if threads < 1:
        raise ValueError(f"threads should be at least 1, not {threads}.")
    if backend != "reelmill" and (backend, device) != ("opencv", "cpu"):
        raise ValueError(f'backend should be "reelmill", or "opencv" on the CPU, not "{backend}" on {device}.')
    estimate = make_estimator(Tvl1Settings.of(preset, **parameters), backend, device, threads)
    return to_numpy(estimate(grey, consecutive_pairs(grey)))
