"""Cropping and scaling frames and flow as I3D was trained on them."""

import torch
from torch.nn.functional import interpolate

from reelmill.streams import Array

# DeepMind's recipe crops 224 from a short side of 256, and clips flow at 20 pixels of that frame.
SHORT_SIDE_PER_CROP = 256 / 224
FLOW_BOUND_PIXELS = 20


def network_input(rows: list[Array], crop: str, size: int, device: str) -> torch.Tensor:
    """N x (H, W, 3) uint8 or N x (H, W, 2) pixels -> (N, size, size, C) float32 in [-1, 1].

    Frames whose short side is not between `size` and `size` * 256 / 224 count as if resized to the latter.
    """
    height, width, channels = rows[0].shape
    short_side, trained_side = min(height, width), round(size * SHORT_SIDE_PER_CROP)
    zoom = 1.0 if size <= short_side <= trained_side else trained_side / short_side
    if crop == "center":
        side = max(1, round(size / zoom))
        top, left = (height - side) // 2, (width - side) // 2
        rows = [row[top : top + side, left : left + side] for row in rows]
    pixels = torch.stack([torch.as_tensor(row) for row in rows]).to(device).float()
    if pixels.shape[1:3] != (size, size):
        pixels = interpolate(pixels.permute(0, 3, 1, 2), (size, size), mode="bilinear", antialias=True).permute(
            0, 2, 3, 1
        )
    return pixels.mul_(2 / 255).sub_(1) if channels == 3 else pixels.mul_(zoom / FLOW_BOUND_PIXELS).clamp_(-1, 1)
