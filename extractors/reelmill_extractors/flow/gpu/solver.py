"""Coarse-to-fine TV-L1 for a batch of pairs on a GPU. It needs only torch and Triton."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from reelmill_extractors.flow.gpu import kernels
from reelmill_extractors.flow.pairs import moving_pairs
from reelmill_extractors.flow.settings import Tvl1Settings

BLOCK = 512
# The host asks whether any pair is left only this often; each question stalls the queue of launches.
ITERATIONS_BETWEEN_LOOKS = 15
MAX_BATCH_PIXELS = 2**25
# CUDA's limit on a grid's second axis.
MAX_BATCH_PAIRS = 65_535


def shrink(images: Tensor, shape: tuple[int, int], step: float) -> Tensor:
    """Bilinear, `step` source pixels apart. torch's own rounds sizes down, where OpenCV rounds to the nearest."""
    for axis, size in zip((-2, -1), shape, strict=True):
        last = images.shape[axis] - 1
        positions = ((torch.arange(size, dtype=torch.float64, device=images.device) + 0.5) * step - 0.5).clamp(0, last)
        before, after = (images.index_select(axis, (positions.long() + i).clamp(max=last)) for i in (0, 1))
        images = before.lerp(after, positions.frac().float().view(-1, *[1] * (-1 - axis)))
    return images


def textures_of(images: Tensor) -> Tensor:
    """(N, H, W) -> (N, 3, H, W): the images and their central differences."""
    padded = pad(images, (1, 1, 1, 1), mode="replicate")
    across = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    down = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    return torch.stack([images, across / 2, down / 2], dim=1)


class GpuSolver:
    def __init__(self, settings: Tvl1Settings, device: str) -> None:
        self._settings = settings
        self._device = torch.device(device)
        self._unknowns = 3 if settings.gamma else 2
        self._batch_pixels = MAX_BATCH_PIXELS

    def __call__(self, grey: np.ndarray, pairs: np.ndarray) -> Tensor:
        """An `Estimator` whose result stays on the device. When memory runs out, batches are halved from then on."""
        area = grey[0].size
        frames = torch.from_numpy(np.ascontiguousarray(grey)).to(self._device)
        flow = torch.zeros(len(pairs), *grey.shape[1:], 2, device=self._device)
        left = moving_pairs(grey, pairs)
        while len(left):
            batch = left[: min(max(1, self._batch_pixels // area), MAX_BATCH_PAIRS)]
            used = np.unique(pairs[batch])
            firsts = used.searchsorted(pairs[batch, 0])
            try:
                with torch.cuda.device(self._device) if frames.is_cuda else nullcontext():
                    flow[batch] = self._solve(frames[used], torch.as_tensor(firsts, device=self._device))
                left = left[len(batch) :]
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self._batch_pixels = len(batch) // 2 * area
        return flow

    def _solve(self, frames: Tensor, firsts: Tensor) -> Tensor:
        zoom = 1 / self._settings.scale_step
        pyramid = [frames.float()]
        for shape in self._settings.level_shapes(*frames.shape[1:])[1:]:
            pyramid.append(shrink(pyramid[-1], shape, zoom))
        unknowns = pyramid[-1].new_zeros(len(firsts), self._unknowns, *pyramid[-1].shape[1:])
        for images in reversed(pyramid):
            unknowns = interpolate(unknowns, images.shape[1:], mode="bilinear")
            unknowns[:, :2] *= zoom
            unknowns = self._solve_level(textures_of(images), firsts, unknowns)
        return unknowns[:, :2].permute(0, 2, 3, 1)

    def _solve_level(self, textures: Tensor, firsts: Tensor, unknowns: Tensor) -> Tensor:
        settings = self._settings
        pairs, _, height, width = unknowns.shape
        state = unknowns.new_zeros(pairs, 2, self._unknowns, 3, height, width)
        state[:, 0, :, 0] = unknowns
        terms = unknowns.new_empty(pairs, 3, height, width)
        steps = settings.outer_iterations * (settings.inner_iterations + 1) + 1
        sides = firsts.new_zeros(steps, pairs)
        changes = firsts.new_zeros(steps, pairs)
        grid = (-(-height * width // BLOCK), pairs)
        shape = (height, width)
        options = {"UNKNOWNS": self._unknowns, "BLOCK": BLOCK}
        constants = settings.constants(height, width)

        def converge() -> int:
            step = 0
            for _ in range(settings.outer_iterations):
                if settings.median_filter > 1:
                    kernels.median[grid](state, sides, changes, step, *shape, SIZE=settings.median_filter, **options)
                    step += 1
                for done in range(1, settings.inner_iterations + 1):
                    kernels.iterate[grid](state, sides, changes, step, terms, *shape, *constants, **options)
                    step += 1
                    is_time_to_look = done % ITERATIONS_BETWEEN_LOOKS == 0 or done == settings.inner_iterations
                    if is_time_to_look and changes[step].max() <= kernels.THRESHOLD.value:
                        return step
            return step

        for _ in range(settings.warps):
            kernels.linearise[grid](state, sides, textures, firsts, terms, *shape, **options)
            changes.zero_()
            changes[0] = kernels.THRESHOLD.value + 1
            sides[0] = sides[converge()].clone()
        return state[torch.arange(pairs, device=state.device), sides[0], :, 0]
