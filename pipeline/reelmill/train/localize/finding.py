"""Applying trained localisers to one video."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reelmill.config.methods import LOCALIZERS
from reelmill.errors import UserError
from reelmill.evaluation.frames import Curves
from reelmill.evaluation.segments import Segment
from reelmill.train.data.steps import Steps
from reelmill.train.localize.candidates import candidate_spans, describe
from reelmill.train.localize.detector import Actions, Detector
from reelmill.train.localize.localizer import Localizer
from reelmill.train.localize.points import FromPoints
from reelmill.train.localize.proposals import VIDEO_SCORE_WEIGHT, best_of, contrasts, threshold_spans
from reelmill.train.localize.spec import LocalizerSpec
from reelmill.train.trainer import restored

# Classes below this are not looked for, unless none is above it.
MIN_VIDEO_SCORE = 0.02
# Of a segment's score. The ranker repeats the faults of the segments that it learned from.
RANKER_SHARES = {"video": 0.25, "points": 0.75, "segments": 0.75}


class Scores(NamedTuple):
    """One video's `Activations`, without the batch's axis."""

    rows: np.ndarray
    video: np.ndarray
    distances: np.ndarray | None = None

    @property
    def likely_classes(self) -> np.ndarray:
        return np.flatnonzero(self.video >= min(MIN_VIDEO_SCORE, self.video.max()))


class Candidates(NamedTuple):
    # (candidates, 2), in rows.
    spans: np.ndarray
    traits: np.ndarray


class Findings(NamedTuple):
    curves: Curves
    # (segments, 4): the class, the start and end in seconds, and the score.
    segments: np.ndarray

    def as_segments(self, video: str, classes: list[str]) -> list[Segment]:
        return [
            Segment(video, classes[int(label)], round(start, 3), round(end, 3), round(score, 5))
            for label, start, end, score in self.segments.tolist()
        ]


def build_first_round(design: LocalizerSpec) -> Localizer:
    if design.settings.supervision == "points":
        return FromPoints(design)
    localizer: Localizer = resolve_name(LOCALIZERS[design.settings.model])(design)
    return localizer


def build_localizer(design: LocalizerSpec, state: Mapping[str, Tensor] | None = None) -> Localizer:
    if not design.has_detector or state is None:
        return restored(build_first_round(design), state)
    rows, classes_compete = state["model.actions"].tolist()
    first_round = build_first_round(design) if design.settings.has_first_round else None
    return restored(Detector(design, Actions(rows, bool(classes_compete)), first_round), state)


@torch.no_grad()
def mean_scores(localizers: Sequence[Localizer], video: list[Steps]) -> Scores:
    device = str(next(localizers[0].parameters()).device)
    results = [localizer([stream.to(device) for stream in video]) for localizer in localizers]
    parts = [torch.cat(each).mean(dim=0).cpu().numpy() for each in zip(*results, strict=True) if each[0] is not None]
    scores = Scores(*parts)
    # Rounding may overshoot a little.
    if not ((scores.rows > -0.001) & (scores.rows < 1.001)).all():
        name = localizers[0].design.settings.model
        raise UserError(f'The localiser "{name}" gave activations that are not from 0 to 1. Correct its `activations`.')
    return scores


def candidates_of(scores: Scores, label: int) -> Candidates:
    """From a detector's scores."""
    assert scores.distances is not None
    own = (scores.rows[:, label], scores.distances[:, label])
    spans = candidate_spans(*own)
    return Candidates(spans, describe(spans, *own, scores.video[label]))


def proposals_of(localizers: Sequence[Localizer], scores: Scores) -> np.ndarray:
    """(proposals, 4): the class, the start and end in rows, and the score."""
    detectors = [each for each in localizers if isinstance(each, Detector)]
    found = [np.zeros((0, 4))]
    for label in scores.likely_classes:
        own = scores.rows[:, label]
        if detectors:
            candidates = candidates_of(scores, label)
            spans = candidates.spans
            contrast = contrasts(own, spans, scores.video[label]) / (1 + VIDEO_SCORE_WEIGHT)
            share = RANKER_SHARES[detectors[0].design.settings.supervision]
            merits = share * _ranked(detectors, candidates.traits, label) + (1 - share) * contrast
        else:
            spans = threshold_spans(own)
            merits = contrasts(own, spans, scores.video[label])
        best = best_of(spans, merits, len(own))
        found.append(np.column_stack([np.full(len(best), label), best]))
    return np.concatenate(found)


@torch.no_grad()
def _ranked(detectors: list[Detector], candidate_traits: np.ndarray, label: int) -> np.ndarray:
    traits = torch.as_tensor(candidate_traits, device=next(detectors[0].parameters()).device)
    labels = torch.full((len(traits),), label, device=traits.device)
    return torch.stack([each.ranker(traits, labels).sigmoid() for each in detectors]).mean(dim=0).cpu().numpy()


def find_actions(localizers: Sequence[Localizer], video: list[Steps]) -> Findings:
    """The localisers' scores are averaged."""
    scores = mean_scores(localizers, video)
    seconds = float(video[0].span[0, 1])
    seconds_a_row = seconds / len(scores.rows)
    segments = proposals_of(localizers, scores) * (1, seconds_a_row, seconds_a_row, 1)
    add_up = all(localizer.has_background for localizer in localizers)
    any_action = scores.rows.sum(axis=1) if add_up else scores.rows.max(axis=1)
    rows = np.column_stack([scores.rows, any_action]).clip(0, 1)
    return Findings(Curves(rows, seconds), segments)
