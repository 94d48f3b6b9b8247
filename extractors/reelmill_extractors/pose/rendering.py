"""Drawing PoseC3D's Gaussian maps, for all frames and people at once.

`points` are (T, people, joints, 2) in map pixels, and `scores` are (T, people, joints). Each function
draws into zeroed (T, maps, size, size) `maps`, from channel `first`. People combine by maximum.
"""

import numpy as np

MIN_SCORE = 1e-3
REACH_IN_SIGMAS = 3


def _extent(low: np.ndarray, high: np.ndarray, sigma: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The first pixel and the number of pixels on each axis. PoseC3D truncates towards zero."""
    start = (low - REACH_IN_SIGMAS * sigma).clip(0, size).astype(np.intp)
    stop = (high + REACH_IN_SIGMAS * sigma).clip(-2, size - 1).astype(np.intp) + 1
    return start, (stop - start).clip(0)


def _origins(visible: np.ndarray, maps: np.ndarray, first: int) -> np.ndarray:
    frame, _, channel = np.nonzero(visible)
    return (frame * maps.shape[1] + first + channel) * maps[0, 0].size


def draw_joints(maps: np.ndarray, first: int, points: np.ndarray, scores: np.ndarray, sigma: float) -> None:
    size = maps.shape[-1]
    visible = scores >= MIN_SCORE
    centres = points[visible].T
    start, count = _extent(centres, centres, sigma, size)
    # A Gaussian is the product of one along x and one along y. Joints lie on the last axis, which NumPy runs fastest.
    offsets = np.arange(count.max(initial=0))[:, None, None]
    pixels = np.minimum(start + offsets, size - 1)
    falloff = np.exp((pixels - centres).astype(np.float32) ** 2 * (-0.5 / sigma**2)) * (offsets < count)
    values = (falloff[:, None, 1] * scores[visible].astype(np.float32)) * falloff[:, 0]
    places = (_origins(visible, maps, first) + pixels[:, None, 1] * size) + pixels[:, 0]
    np.maximum.at(maps.reshape(-1), places.ravel(), values.ravel())


def draw_limbs(
    maps: np.ndarray, first: int, points: np.ndarray, scores: np.ndarray, sigma: float, limbs: np.ndarray
) -> None:
    """`limbs` is (limbs, 2) joints. A limb under one pixel long is drawn as its first joint."""
    size = maps.shape[-1]
    weakest = scores[..., limbs].min(axis=-1)
    visible = weakest >= MIN_SCORE
    heads, tails = (points[:, :, joints][visible].T for joints in limbs.T)
    is_short = ((tails - heads) ** 2).sum(axis=0) < 1
    tails = np.where(is_short, heads, tails)
    strength = np.where(is_short, scores[..., limbs[:, 0]][visible], weakest[visible]).astype(np.float32)
    start, (widths, heights) = _extent(np.minimum(heads, tails), np.maximum(heads, tails), sigma, size)
    origins = _origins(visible, maps, first) + start[1] * size + start[0]
    corner = (start - heads).astype(np.float32)
    span = (tails - heads).astype(np.float32)
    slope = span / (span**2).sum(axis=0).clip(1)

    # One line is one row of one limb's box. Lines of the same width are drawn together.
    limb_of_line = np.repeat(np.arange(len(heights)), heights)
    row_of_line = np.arange(len(limb_of_line)) - (heights.cumsum() - heights)[limb_of_line]
    line_widths = widths[limb_of_line]
    for width in np.unique(widths[widths > 0]):
        lines = np.flatnonzero(line_widths == width)
        limb = limb_of_line[lines]
        row = row_of_line[lines]
        column = np.arange(width)[:, None]
        x = column.astype(np.float32) + corner[0, limb]
        y = row.astype(np.float32) + corner[1, limb]
        along = (x * slope[0, limb] + y * slope[1, limb]).clip(0, 1)
        squared = (x - along * span[0, limb]) ** 2 + (y - along * span[1, limb]) ** 2
        # The floor keeps exp off denormals, which are slow.
        values = np.exp((squared * (-0.5 / sigma**2)).clip(-60)) * strength[limb]
        drawn = values > 1e-9
        np.maximum.at(maps.reshape(-1), (origins[limb] + row * size + column)[drawn], values[drawn])
