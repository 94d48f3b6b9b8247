"""Dual TV-L1 in plain torch operations, for a batch of pairs. It has no illumination term."""

import torch
from torch.nn.functional import grid_sample, interpolate, pad

from reelmill_extractors.flow.gpu.solver import shrink, textures_of


def median(flow, size):
    padded = pad(flow, (size // 2,) * 4, mode="replicate")
    return padded.unfold(2, size, 1).unfold(3, size, 1).flatten(4).median(dim=4).values


def warp(images, flow):
    height, width = images.shape[2:]
    x = (torch.arange(width, device=flow.device) + flow[:, 0]) * (2 / (width - 1)) - 1
    y = (torch.arange(height, device=flow.device)[:, None] + flow[:, 1]) * (2 / (height - 1)) - 1
    return grid_sample(images, torch.stack([x, y], dim=-1), mode="bicubic", align_corners=True)


def solve_level(images, flow, settings):
    limit, theta, step, _, enough = settings.constants(*images.shape[1:])
    dual_x = torch.zeros_like(flow)
    dual_y = torch.zeros_like(flow)
    for _ in range(settings.warps):
        warped, gradient = warp(textures_of(images[1:]), flow).split([1, 2], dim=1)
        residual = warped - images[:-1, None] - (gradient * flow).sum(1, keepdim=True)
        strength = gradient.square().sum(1, keepdim=True) + 1e-20
        active = torch.ones(len(flow), 1, 1, 1, dtype=torch.bool, device=flow.device)
        for iteration in range(settings.outer_iterations * settings.inner_iterations):
            if iteration % settings.inner_iterations == 0:
                flow = median(flow, settings.median_filter).where(active, flow)
            error = residual + (gradient * flow).sum(1, keepdim=True)
            divergence = pad(dual_x, (1, 0)).diff(dim=3) + pad(dual_y, (0, 0, 1, 0)).diff(dim=2)
            change = ((-error / strength).clamp(-limit, limit) * gradient + theta * divergence) * active
            flow = flow + change
            dx = pad(flow.diff(dim=3), (0, 1)) * step * active
            dy = pad(flow.diff(dim=2), (0, 0, 0, 1)) * step * active
            growth = 1 + torch.hypot(dx, dy)
            dual_x = (dual_x + dx) / growth
            dual_y = (dual_y + dy) / growth
            active = change.square().sum(dim=(1, 2, 3), keepdim=True) > enough
            if not active.any():
                break
    return flow


def eager_tvl1(grey, settings):
    """(N, H, W) uint8 -> (N - 1, H, W, 2)."""
    pyramid = [grey.float()]
    for shape in settings.level_shapes(*grey.shape[1:])[1:]:
        pyramid.append(shrink(pyramid[-1], shape, 1 / settings.scale_step))
    flow = pyramid[0].new_zeros(len(grey) - 1, 2, 1, 1)
    for images in reversed(pyramid):
        flow = solve_level(images, interpolate(flow, images.shape[1:], mode="bilinear") / settings.scale_step, settings)
    return flow.permute(0, 2, 3, 1)
