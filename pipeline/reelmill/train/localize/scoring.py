"""A localiser's figures on the test videos, as means over its seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from reelmill.config.schema import Protocol
from reelmill.errors import count
from reelmill.evaluation.frames import Curves, score_frames, score_points
from reelmill.evaluation.mean_ap import evaluate, excluded_videos
from reelmill.evaluation.segments import Segment
from reelmill.labels.entry import Entry
from reelmill.train.results import LocalizationFigures

# The figure -> the name of its standard deviation.
SPREADS = {"map_average": "map_spread", "frame_auc": "frame_auc_spread"}


class Tested(NamedTuple):
    """What one seed's model found."""

    segments: list[Segment]
    # By video.
    curves: dict[str, Curves]


def has_segments(truth: list[Entry]) -> bool:
    """Rather than points, or no times at all."""
    timed = [entry for entry in truth if entry.segment]
    return bool(timed) and sum(entry.is_point for entry in timed) <= len(timed) / 2


def score_seeds(
    by_seed: list[Tested], truth: list[Entry], classes: list[str], protocol: Protocol
) -> tuple[LocalizationFigures, list[str]]:
    """Also what the user should know of them."""
    figures: Any = {"map": {}, "map_average": None}
    points = [entry for entry in truth if entry.is_point]
    if not has_segments(truth):
        score = score_points if any(entry.label for entry in truth) else score_frames
        figures |= _means([score(tested.curves, points, classes) for tested in by_seed])
        return figures, ["The test videos have no segments, so there is no mAP."]
    excluded = excluded_videos(truth, protocol)
    scores = []
    for tested in by_seed:
        own: dict[str, Any] = dict(evaluate(tested.segments, truth, protocol))
        notes = own.pop("notes")
        figures["protocol"] = own.pop("protocol")
        if curves := {video: each for video, each in tested.curves.items() if video not in excluded}:
            own |= score_frames(curves, truth, classes)
        scores.append(own)
    figures |= _means(scores)
    for name in SPREADS.keys() & scores[0].keys():
        figures[SPREADS[name]] = round(float(np.std([own[name] for own in scores])), 2)
    if points:
        notes.append(f"The test labels have {count(len(points), 'single moment')}, which no segment can match.")
    return figures, notes


def _means(by_seed: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    means = {}
    for key, first in by_seed[0].items():
        values = [figures[key] for figures in by_seed]
        means[key] = _means(values) if isinstance(first, dict) else round(float(np.mean(values)), 2)
    return means
