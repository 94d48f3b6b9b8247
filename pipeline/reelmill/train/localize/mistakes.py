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
    untimed = {entry.video for entry in entries if entry.label and not entry.segment}
    # By video and class.
    predicted: dict[tuple[str, str], list[Segment]] = defaultdict(list)
    true: dict[tuple[str, str], list[Segment]] = defaultdict(list)
    for prediction in predictions:
        predicted[prediction.video, prediction.label].append(prediction)
    for entry in entries:
        if entry.segment and not entry.is_ambiguous:
            true[entry.video, entry.label].append(Segment(entry.video, entry.label, *entry.segment))

    false = []
    missed = []
    for place in list(predicted | true):
        video, _ = place
        if video in untimed:
            continue
        touches = temporal_iou(_spans(predicted[place]), _spans(true[place])) >= MIN_OVERLAP
        for index in np.flatnonzero(~touches.any(axis=1)):
            false.append(predicted[place][index])
        scores = np.array([prediction.score for prediction in predicted[place]])
        for truth, is_touching in zip(true[place], touches.T, strict=True):
            missed.append(truth._replace(score=float(scores[is_touching].max(initial=0))))
    false.sort(key=lambda each: -each.score)
    missed.sort(key=lambda each: each.score)
    return {"false": false[:SHOWN], "missed": missed[:SHOWN]}


def _spans(segments: list[Segment]) -> np.ndarray:
    """(segments, 2)."""
    return np.reshape([(each.start_seconds, each.end_seconds) for each in segments], (-1, 2))
