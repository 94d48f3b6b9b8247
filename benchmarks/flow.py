"""TV-L1 on one core, against OpenCV's."""

from itertools import pairwise
from statistics import geometric_mean, median

import cv2
import numpy as np

from benchmarks.common import DATA, timed
from reelmill_extractors import tvl1_flow
from reelmill_extractors.flow.cpu.solver import CpuSolver
from reelmill_extractors.flow.settings import PRESETS, Tvl1Settings
from tests.references.flow_data import clip_frames, distance, middlebury

PAIRS = 6


def opencv_flow(grey):
    solver = cv2.optflow.DualTVL1OpticalFlow_create()
    return np.stack([solver.calc(first, second, None) for first, second in pairwise(grey)])


def measure():
    cv2.setNumThreads(1)
    ratios = {preset: [] for preset in PRESETS}
    for name, grey in clip_frames(DATA, PAIRS + 1).items():
        solver = CpuSolver(grey.shape[1:], Tvl1Settings())
        for pair in range(PAIRS):
            solver.solve(grey[pair], grey[pair + 1], np.zeros((*grey.shape[1:], 2), np.float32))
        peer_seconds, expected = timed(opencv_flow, grey)
        cells = [f"OpenCV {1000 * peer_seconds / PAIRS:5.0f} ms"]
        for preset in PRESETS:
            runs = [timed(tvl1_flow, grey, preset=preset) for _ in range(3)]
            seconds = median(seconds for seconds, _ in runs)
            ratios[preset].append(peer_seconds / seconds)
            pixels = distance(runs[0][1], expected)
            cells.append(f"{preset} {1000 * seconds / PAIRS:5.1f} ms, {ratios[preset][-1]:5.1f}x, {pixels:.4f} px")
        yield f"{name[:20]:20} {' | '.join(cells)} | {solver.pixel_iterations / PAIRS / 1e6:.0f} M pixel-iterations"
    yield "geometric mean: " + ", ".join(f"{preset} {geometric_mean(values):.1f}x" for preset, values in ratios.items())
    for name, (grey, truth) in middlebury(DATA).items():
        peer_error = distance(opencv_flow(grey)[0], truth)
        errors = {preset: distance(tvl1_flow(grey, preset=preset)[0], truth) for preset in PRESETS}
        cells = [f"{preset} {error:.3f} px ({error / peer_error - 1:+.1%})" for preset, error in errors.items()]
        yield f"{name:20} error of OpenCV {peer_error:.3f} px | {' | '.join(cells)}"
