"""The edit and F1 scores of action segmentation, by the rules of MS-TCN (Abu Farha and Gall, CVPR 2019)."""

import numpy as np

from reelmill.evaluation.segments import temporal_iou

F1_OVERLAPS = (0.1, 0.25, 0.5)


def runs_of(labels: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(T,) each -> (runs, 3): the label, start and end of each unbroken run. The label -1 is the background."""
    firsts = np.flatnonzero(np.diff(labels, prepend=-2))
    edges = np.append(0, lengths.cumsum())[np.append(firsts, len(labels))]
    return np.column_stack([labels[firsts], edges[:-1], edges[1:]])[labels[firsts] >= 0]


def edit_score(predicted: np.ndarray, true: np.ndarray) -> float:
    """100 for the same order of labels, less the share of them that would have to be added, dropped or changed."""
    steps = np.arange(len(predicted) + 1)
    distances = steps
    for label in true:
        dropped_or_changed = np.minimum(distances[1:] + 1, distances[:-1] + (predicted != label))
        distances = np.append(distances[0] + 1, dropped_or_changed)
        distances = np.minimum.accumulate(distances - steps) + steps
    return 100 * (1 - int(distances[-1]) / max(len(predicted), len(true), 1))


def f1_scores(videos: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """By tIoU, from each video's predicted and true runs."""
    runs = sum(len(predicted) + len(true) for predicted, true in videos)
    best_overlaps = np.concatenate([_best_overlaps(*video) for video in videos])
    # Rounding must not decide an overlap of exactly a half.
    return {f"{least:g}": 200 * int((best_overlaps >= least - 1e-9).sum()) / max(runs, 1) for least in F1_OVERLAPS}


def _best_overlaps(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """(true runs,): the highest tIoU among the predictions that chose each. A prediction has no second choice."""
    best = np.zeros(len(true))
    for label in np.unique(true[:, 0]):
        candidates = np.flatnonzero(true[:, 0] == label)
        overlaps = temporal_iou(predicted[predicted[:, 0] == label, 1:], true[candidates, 1:])
        np.maximum.at(best, candidates[overlaps.argmax(axis=1)], overlaps.max(axis=1))
    return best
