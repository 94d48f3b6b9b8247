"""Ranking a stage's stored rows by a text, and merging neighbours into moments."""

from typing import NamedTuple, TypedDict

import numpy as np

from reelmill.errors import UserError
from reelmill.heads import Head
from reelmill.workspace.reader import StageStreams

# A neighbour belongs to a moment while it keeps this share of the peak's lead over the mean of all rows.
NEIGHBOUR_SHARE = 0.75
# Rows further apart than this many of their usual steps are no neighbours, as where faces were dropped.
MAX_GAP_STEPS = 1.5


class Moment(TypedDict):
    id: str
    start_seconds: float
    end_seconds: float
    # The cosine of its best row and the text.
    score: float


class ScoredVideo(NamedTuple):
    """Each array is (T,)."""

    id: str
    scores: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def search(streams: StageStreams, text: Head, most: int) -> list[Moment]:
    """The best first. Only one block of features is held at a time."""
    if not len(streams):
        raise UserError(f"Nothing is stored for {streams.name}. Run `reelmill run {streams.name}` first.")
    videos = []
    for sample_id, stream in streams.items():
        stream.preload()
        scores = np.concatenate([text.scores(block)[:, 0] for block in stream.data_blocks()])
        videos.append(ScoredVideo(sample_id, scores, stream.start_seconds, stream.end_seconds))
    return best_moments(videos, most)


def best_moments(videos: list[ScoredVideo], most: int) -> list[Moment]:
    usual = sum(float(video.scores.sum()) for video in videos) / sum(len(video.scores) for video in videos)
    # Each video's peak is a moment, so no other video can have one of the best.
    candidates = sorted(videos, key=lambda video: -video.scores.max())[:most]
    moments = [moment for video in candidates for moment in _moments(video, usual, most)]
    return sorted(moments, key=lambda moment: -moment["score"])[:most]


def _moments(video: ScoredVideo, usual: float, most: int) -> list[Moment]:
    scores = video.scores
    steps = np.diff(video.starts)
    # Whether each row follows on the one before it. There is one more, for the end.
    follows = np.concatenate([[False], steps <= MAX_GAP_STEPS * np.median(steps) if len(steps) else steps > 0, [False]])
    is_taken = np.zeros(len(scores), bool)
    moments: list[Moment] = []
    for peak in np.argsort(-scores, kind="stable").tolist():
        if len(moments) == most:
            break
        if is_taken[peak]:
            continue
        floor = scores[peak] - (1 - NEIGHBOUR_SHARE) * abs(scores[peak] - usual)
        first = peak
        while follows[first] and scores[first - 1] >= floor and not is_taken[first - 1]:
            first -= 1
        last = peak
        while follows[last + 1] and scores[last + 1] >= floor and not is_taken[last + 1]:
            last += 1
        is_taken[first : last + 1] = True
        # It is only the slope of a better moment.
        if (follows[first] and is_taken[first - 1]) or (follows[last + 1] and is_taken[last + 1]):
            continue
        moments.append(
            {
                "id": video.id,
                "start_seconds": round(float(video.starts[first]), 3),
                "end_seconds": round(float(video.ends[last]), 3),
                "score": round(float(scores[peak]), 4),
            }
        )
    return moments
