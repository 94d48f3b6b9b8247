"""Scoring a localiser's curves against the labels, moment by moment."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

# Before Python 3.12, pydantic cannot read the standard library's.
from typing_extensions import TypedDict

from reelmill.evaluation.segmentation import edit_score, f1_scores, runs_of
from reelmill.labels.entry import Entry


class Curves(NamedTuple):
    # (T, classes + 1), at even steps. The last column is for any action.
    rows: np.ndarray
    seconds: float

    @property
    def winners(self) -> np.ndarray:
        """(T,): the likeliest class of each row, or -1 where no action is likelier."""
        classes = self.rows[:, :-1]
        return np.where(classes.max(axis=1) > 1 - self.rows[:, -1], classes.argmax(axis=1), -1)

    def rows_at(self, seconds: np.ndarray) -> np.ndarray:
        return (seconds / self.seconds * len(self.rows)).astype(int).clip(0, len(self.rows) - 1)


class FrameScores(TypedDict, total=False):
    """Percentages. An AUC is left out if all of its time is action, or none."""

    frame_auc: float
    # In the videos that have an action.
    frame_auc_within: float
    frame_accuracy: float
    edit: float
    # By tIoU.
    f1: dict[str, float]
    # Where the labels are points.
    point_accuracy: float


class Stretches(NamedTuple):
    """A video, cut wherever a row or a true segment ends. Each field is (stretches,)."""

    seconds: np.ndarray
    any_action: np.ndarray
    predicted: np.ndarray
    # -1 for no action. Where actions overlap: the predicted class if it is among them, and else the shortest one's.
    true: np.ndarray


def score_frames(curves: Mapping[str, Curves], entries: list[Entry], classes: list[str]) -> FrameScores:
    """Every moment counts alike, so the figures are those of frames at any one rate."""
    truths = _by_video(entries, classes)
    videos = [_stretches(own, truths[video]) for video, own in curves.items()]
    seconds, _, predicted, true = _joined(videos)
    scores: FrameScores = {"frame_accuracy": 100 * float(np.average(predicted == true, weights=seconds))}
    if (overall := _auc(videos)) is not None:
        scores["frame_auc"] = overall
    if (within := _auc([video for video in videos if (video.true >= 0).any()])) is not None:
        scores["frame_auc_within"] = within
    pairs = [(runs_of(video.predicted, video.seconds), runs_of(video.true, video.seconds)) for video in videos]
    scores["edit"] = float(np.mean([edit_score(found[:, 0], real[:, 0]) for found, real in pairs]))
    scores["f1"] = f1_scores(pairs)
    return scores


def weighted_auc(
    curves: Mapping[str, Curves], entries: list[Entry], classes: list[str], group_of: Mapping[str, int]
) -> Callable[[np.ndarray], float]:
    """The frame AUC, as a function of how often each group of videos counts. The moments are sorted only once."""
    truths = _by_video(entries, classes)
    videos = [_stretches(own, truths[video]) for video, own in curves.items()]
    groups = np.repeat([group_of[video] for video in curves], [len(video.seconds) for video in videos])
    seconds, any_action, _, true = _joined(videos)
    ranks = np.unique(any_action, return_inverse=True)[1]

    def score(counts: np.ndarray) -> float:
        weights = counts[groups] * seconds
        action = np.bincount(ranks, weights * (true >= 0))
        other = np.bincount(ranks, weights * (true < 0))
        pairs = action.sum() * other.sum()
        return 100 * float(action @ (other.cumsum() - other / 2) / pairs) if pairs else 50.0

    return score


def score_points(curves: Mapping[str, Curves], entries: list[Entry], classes: list[str]) -> FrameScores:
    """The share of the points whose row has their class."""
    hits = []
    for video, points in _by_video(entries, classes).items():
        if own := curves.get(video):
            labels, seconds, _ = np.transpose(points)
            hits += (own.winners[own.rows_at(seconds)] == labels).tolist()
    return {"point_accuracy": 100 * float(np.mean(hits))} if hits else {}


def _by_video(entries: list[Entry], classes: list[str]) -> dict[str, list[tuple[int, float, float]]]:
    numbers = {name: number for number, name in enumerate(classes)}
    truths = defaultdict(list)
    for entry in entries:
        if entry.segment and entry.label and not entry.is_ambiguous:
            truths[entry.video].append((numbers.get(entry.label, len(classes)), *entry.segment))
    return truths


def _stretches(curves: Curves, segments: list[tuple[int, float, float]]) -> Stretches:
    row_edges = np.linspace(0, curves.seconds, len(curves.rows) + 1)
    true_edges = np.reshape(segments, (-1, 3))[:, 1:].ravel().clip(0, curves.seconds)
    edges = np.unique(np.concatenate([row_edges, true_edges]).round(6))
    middles = (edges[:-1] + edges[1:]) / 2
    rows = curves.rows_at(middles)
    predicted = curves.winners[rows]
    true = np.full(len(middles), -1)
    for label, start, end in sorted(segments, key=lambda segment: segment[1] - segment[2]):
        inside = slice(*np.searchsorted(middles, [start, end]))
        is_found = (true[inside] == predicted[inside]) & (true[inside] >= 0)
        true[inside] = np.where(is_found, true[inside], label)
    return Stretches(np.diff(edges), curves.rows[rows, -1], predicted, true)


def _joined(videos: list[Stretches]) -> Stretches:
    return Stretches(*map(np.concatenate, zip(*videos, strict=True)))


def _auc(videos: list[Stretches]) -> float | None:
    from sklearn.metrics import roc_auc_score

    if not videos:
        return None
    seconds, any_action, _, true = _joined(videos)
    is_action = true >= 0
    if is_action.all() or not is_action.any():
        return None
    return 100 * float(roc_auc_score(is_action, any_action, sample_weight=seconds))
