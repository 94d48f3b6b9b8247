"""Coarse-to-fine TV-L1 on one core, in buffers that are allocated once for a frame size."""

from itertools import pairwise

import numpy as np

from reelmill_extractors.flow.cpu import layout
from reelmill_extractors.flow.cpu.level import MAX_ITERATIONS_PER_SWEEP, solve_level
from reelmill_extractors.flow.cpu.median import RADIUS
from reelmill_extractors.flow.cpu.resize import Resizer
from reelmill_extractors.flow.cpu.warp import TAP_ROWS, fill_texture
from reelmill_extractors.flow.settings import Tvl1Settings
from reelmill_extractors.simd import LANES, aligned_zeros


class _Level:
    def __init__(self, shape: tuple[int, int], settings: Tvl1Settings) -> None:
        height, width = shape
        pitch = layout.pitch(width)
        planes = layout.PLANES_WITH_ILLUMINATION if settings.gamma else layout.PLANES
        self.first, self.second = aligned_zeros(2, height, width)
        self.texture = aligned_zeros(height + 2 * layout.BORDER, width + 2 * layout.BORDER, 4)
        self.state = aligned_zeros(1 + height, planes, pitch)
        index = np.arange(pitch) - layout.LEFT
        self._columns = aligned_zeros(3, pitch)
        self._columns[:] = index, index < width, index < width - 1
        self._scratch = (
            aligned_zeros(TAP_ROWS, pitch),
            aligned_zeros(height + 2 * RADIUS + 1, pitch + LANES),
            np.zeros(MAX_ITERATIONS_PER_SWEEP),
        )
        self._counts = (settings.warps, settings.outer_iterations, settings.inner_iterations, settings.median_filter)
        self._constants = tuple(np.float32(value) for value in settings.constants(height, width))

    def plane(self, index: int) -> np.ndarray:
        return self.state[1:, index, layout.LEFT : layout.LEFT + self.first.shape[1]]

    def solve(self) -> int:
        fill_texture(self.second, self.texture)
        return solve_level(
            self.first, self.texture, self.state, self._columns, self._scratch, self._counts, self._constants
        )


class CpuSolver:
    """Flow between (H, W) uint8 frames of one size. One thread at a time may use it."""

    def __init__(self, shape: tuple[int, int], settings: Tvl1Settings) -> None:
        shapes = settings.level_shapes(*shape)
        self._settings = settings
        self._levels = [_Level(level_shape, settings) for level_shape in shapes]
        self._shrink = [Resizer(fine, coarse, 1 / settings.scale_step) for fine, coarse in pairwise(shapes)]
        self._enlarge = [Resizer(coarse, fine) for fine, coarse in pairwise(shapes)]
        self._latest = np.zeros(shape, np.uint8)
        self.pixel_iterations = 0

    def solve(self, first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> None:
        """Write the flow from `first` to `second` into (H, W, 2) `flow`."""
        if not np.array_equal(first, self._latest):
            self._advance(first)
        self._advance(second)
        for index, level in reversed(list(enumerate(self._levels))):
            level.state.fill(0)
            if index < len(self._enlarge):
                self._inherit(level, self._levels[index + 1], self._enlarge[index])
            self.pixel_iterations += level.solve() * level.first.size
        flow[..., 0] = self._levels[0].plane(layout.FLOW_X)
        flow[..., 1] = self._levels[0].plane(layout.FLOW_Y)

    def _advance(self, frame: np.ndarray) -> None:
        """Make the second frame's pyramid the first one's, and build the second from `frame`."""
        for level in self._levels:
            level.first, level.second = level.second, level.first
        self._latest[:] = self._levels[0].second[:] = frame
        for shrink, (fine, coarse) in zip(self._shrink, pairwise(self._levels), strict=True):
            shrink(fine.second, coarse.second)

    def _inherit(self, fine: _Level, coarse: _Level, enlarge: Resizer) -> None:
        for plane in (layout.FLOW_X, layout.FLOW_Y):
            coarse.plane(plane)[:] *= 1 / self._settings.scale_step
            enlarge(coarse.plane(plane), fine.plane(plane))
        if self._settings.gamma:
            enlarge(coarse.plane(layout.ILLUMINATION), fine.plane(layout.ILLUMINATION))
