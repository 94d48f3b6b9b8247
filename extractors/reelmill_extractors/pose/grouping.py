"""Grouping joints into people along part affinity fields."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

JOINTS = 18
# A limb's joints -> the channel of its field's x; y is the next one. The last two only close loops.
LIMBS = {
    (1, 2): 12, (1, 5): 20, (2, 3): 14, (3, 4): 16, (5, 6): 22, (6, 7): 24, (1, 8): 0, (8, 9): 2, (9, 10): 4,
    (1, 11): 6, (11, 12): 8, (12, 13): 10, (1, 0): 28, (0, 14): 30, (14, 16): 34, (0, 15): 32, (15, 17): 36,
    (2, 16): 18, (5, 17): 26,
}  # fmt: skip
FOUNDING_LIMBS = 17
PEAK_BLUR = 3
MIN_PEAK = 0.1
MAX_PEAKS = 64
LINE_POINTS = 10
MIN_ALIGNED_POINTS = 9
MIN_ALIGNMENT = 0.05
MIN_JOINTS = 4
MIN_MEAN_SCORE = 0.4


@dataclass(eq=False)
class _Person:
    # Joint -> which of its peaks.
    peaks: dict[int, int]
    limb_score: float


def _peaks(heatmap: np.ndarray) -> np.ndarray:
    """(N, 3): x, y and score."""
    smooth = gaussian_filter(heatmap, PEAK_BLUR)
    around = np.pad(smooth, 1)
    # Strict on one side only, so that two equal neighbours are one peak.
    is_highest = (smooth >= np.maximum(around[:-2, 1:-1], around[1:-1, :-2])) & (
        smooth > np.maximum(around[2:, 1:-1], around[1:-1, 2:])
    )
    y, x = np.nonzero(is_highest & (smooth > MIN_PEAK))
    return np.stack([x, y, heatmap[y, x]], axis=1)[np.argsort(-smooth[y, x], kind="stable")[:MAX_PEAKS]]


def _connections(starts: np.ndarray, ends: np.ndarray, field: np.ndarray) -> list[tuple[int, int, float]]:
    """The best one-to-one pairs of peaks along a (2, H, W) field."""
    spans = ends[:, :2] - starts[:, None, :2]
    lengths = np.linalg.norm(spans, axis=2).clip(1e-3)
    points = (
        (starts[:, None, None, :2] + spans[:, :, None] * np.linspace(0, 1, LINE_POINTS)[:, None]).round().astype(int)
    )
    alignments = np.einsum("cabp,abc->abp", field[:, points[..., 1], points[..., 0]], spans / lengths[..., None])
    scores = alignments.mean(axis=2) + np.minimum(0.5 * field.shape[1] / lengths - 1, 0)
    candidates = np.argwhere((scores > 0) & ((alignments > MIN_ALIGNMENT).sum(axis=2) >= MIN_ALIGNED_POINTS))
    chosen: list[tuple[int, int, float]] = []
    for start, end in sorted(candidates.tolist(), key=lambda pair: -scores[pair[0], pair[1]]):
        if all(start != other_start and end != other_end for other_start, other_end, _ in chosen):
            chosen.append((start, end, scores[start, end]))
    return chosen


def group_people(heatmaps: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """(18+, H, W) and (38, H, W) -> (people, 18, 3), the surest first. A joint that was not found is zeros."""
    peaks = [_peaks(heatmap) for heatmap in heatmaps[:JOINTS]]
    people: list[_Person] = []
    for number, ((first, second), channel) in enumerate(LIMBS.items()):
        for start, end, score in _connections(peaks[first], peaks[second], fields[channel : channel + 2]):
            holders = [
                person for person in people if person.peaks.get(first) == start or person.peaks.get(second) == end
            ]
            if len(holders) == 2 and holders[0].peaks.keys().isdisjoint(holders[1].peaks):
                holders[0].peaks |= holders[1].peaks
                holders[0].limb_score += holders[1].limb_score + score
                people.remove(holders[1])
            elif len(holders) == 1 and not {first, second} <= holders[0].peaks.keys():
                holders[0].peaks |= {first: start, second: end}
                holders[0].limb_score += score
            elif not holders and number < FOUNDING_LIMBS:
                people.append(_Person({first: start, second: end}, score))

    found = []
    for person in people:
        joints = np.zeros((JOINTS, 3), np.float32)
        joints[list(person.peaks)] = [peaks[joint][peak] for joint, peak in person.peaks.items()]
        total = person.limb_score + joints[:, 2].sum()
        if len(person.peaks) >= MIN_JOINTS and total / len(person.peaks) >= MIN_MEAN_SCORE:
            found.append((total, joints))
    return np.reshape([joints for _, joints in sorted(found, key=lambda pair: -pair[0])], (-1, JOINTS, 3))
