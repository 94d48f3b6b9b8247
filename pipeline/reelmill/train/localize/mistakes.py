"""The predictions and the true segments that a person should look at first."""

from collections import defaultdict

import numpy as np

from reelmill.evaluation.segments import Segment, temporal_iou
from reelmill.labels.entry import Entry

SHOWN = 15
# Less overlap than this with any segment of its class is no near miss.
MIN_OVERLAP = 0.1


def worst_mistakes(predictions: list[Segment], entries: list[Entry]) -> dict[str, list[Segment]]:
    """The surest "false" predictions, and the "missed" truths, each with the best score of a prediction on it."""
    truths = [Segment(e.video, e.label, *e.segment) for e in entries if e.segment and not e.is_ambiguous]
    untimed = {entry.video for entry in entries if entry.label and not entry.segment}
    by_place: dict[tuple[str, str], tuple[list[Segment], list[Segment]]] = defaultdict(lambda: ([], []))
    for side, segments in enumerate((predictions, truths)):
        for segment in (each for each in segments if each.video not in untimed):
            by_place[segment.video, segment.label][side].append(segment)
    false = list[Segment]()
    missed = list[Segment]()
    for found, true in by_place.values():
        spans = [np.array([each[2:4] for each in side]).reshape(-1, 2) for side in (found, true)]
        touches = temporal_iou(*spans) >= MIN_OVERLAP
        false += [each for each, row in zip(found, touches, strict=True) if not row.any()]
        best = (touches * np.array([each.score for each in found])[:, None]).max(axis=0, initial=0)
        missed += [each._replace(score=float(score)) for each, score in zip(true, best, strict=True)]
    return {
        "false": sorted(false, key=lambda each: -each.score)[:SHOWN],
        "missed": sorted(missed, key=lambda each: each.score)[:SHOWN],
    }
