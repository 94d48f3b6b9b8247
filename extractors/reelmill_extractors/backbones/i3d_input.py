"""Cropping and scaling frames and flow as I3D was trained on them."""

from collections.abc import Iterator

import torch
from torch.nn.functional import interpolate

from reelmill.streams import Array

# DeepMind's recipe crops 224 from a short side of 256, and clips flow at 20 pixels of that frame.
SHORT_SIDE_PER_CROP = 256 / 224
FLOW_BOUND_PIXELS = 20


def network_views(rows: list[Array], crop: str, size: int, device: str) -> Iterator[torch.Tensor]:
    """N x (H, W, 3) uint8 or N x (H, W, 2) pixels -> each crop as (N, size, size, C) float32 in [-1, 1].

    Frames whose short side is not between `size` and `size` * 256 / 224 count as if resized to the latter.
    Ten crops are the top left, top right, bottom left, bottom right and centre, and then their mirror images.
    """
    height, width, channels = rows[0].shape
    short_side = min(height, width)
    trained_side = round(size * SHORT_SIDE_PER_CROP)
    zoom = 1.0 if size <= short_side <= trained_side else trained_side / short_side
    side = max(height, width) if crop == "resize" else max(1, round(size / zoom))
    bottom = max(0, height - side)
    right = max(0, width - side)
    corners = [(0, 0), (0, right), (bottom, 0), (bottom, right)] if crop == "ten" else []
    for is_mirrored in (False, True) if crop == "ten" else (False,):
        for top, left in (*corners, (bottom // 2, right // 2)):
            pixels = (
                torch.stack([torch.as_tensor(row[top : top + side, left : left + side]) for row in rows])
                .to(device)
                .float()
            )
            if pixels.shape[1:3] != (size, size):
                pixels = interpolate(pixels.permute(0, 3, 1, 2), (size, size), mode="bilinear", antialias=True).permute(
                    0, 2, 3, 1
                )
            if channels == 3:
                pixels = pixels.mul_(2 / 255).sub_(1)
            else:
                pixels = pixels.mul_(zoom / FLOW_BOUND_PIXELS).clamp_(-1, 1)
            if is_mirrored and channels == 2:
                pixels[..., 0] *= -1
            yield pixels.flip(2) if is_mirrored else pixels
