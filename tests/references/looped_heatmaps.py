"""PoseC3D's maps, one joint or limb at a time, straight from their definition."""

import numpy as np


def patch(low, high, sigma, size):
    x, y = (
        np.arange(max(int(a - 3 * sigma), 0), min(int(b + 3 * sigma) + 1, size)) for a, b in zip(low, high, strict=True)
    )
    return x, y[:, None], np.s_[y[0] : y[-1] + 1, x[0] : x[-1] + 1] if len(x) and len(y) else None


def draw_joint(canvas, point, score, sigma):
    x, y, place = patch(point, point, sigma, len(canvas))
    if place:
        canvas[place] = np.maximum(
            canvas[place], score * np.exp(-((x - point[0]) ** 2 + (y - point[1]) ** 2) / 2 / sigma**2)
        )


def draw_limb(canvas, head, tail, score, sigma):
    x, y, place = patch(np.minimum(head, tail), np.maximum(head, tail), sigma, len(canvas))
    if place:
        span = tail - head
        along = (((x - head[0]) * span[0] + (y - head[1]) * span[1]) / (span @ span)).clip(0, 1)
        squared = (x - head[0] - along * span[0]) ** 2 + (y - head[1] - along * span[1]) ** 2
        canvas[place] = np.maximum(canvas[place], score * np.exp(-squared / 2 / sigma**2))


def looped_maps(keypoints, size, sigma, limbs=None):
    """(T, people, joints, 3) in map pixels -> (T, joints or limbs, size, size)."""
    maps = np.zeros((len(keypoints), len(limbs) if limbs else keypoints.shape[2], size, size), np.float32)
    for canvases, people in zip(maps, keypoints, strict=True):
        for person in people:
            for canvas, (first, second) in zip(canvases, limbs or [(j, j) for j in range(len(person))], strict=True):
                head = person[first]
                tail = person[second]
                if min(head[2], tail[2]) < 1e-3:
                    continue
                if not limbs or np.hypot(*(tail - head)[:2]) < 1:
                    draw_joint(canvas, head[:2], head[2], sigma)
                else:
                    draw_limb(canvas, head[:2], tail[:2], min(head[2], tail[2]), sigma)
    return maps
