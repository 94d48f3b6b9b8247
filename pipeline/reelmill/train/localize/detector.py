"""The network that learns from segments: at each row, its class and how far its action's ends are."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reelmill.train.data.steps import Steps
from reelmill.train.localize.contests import by_class, by_contest, flicker, log_probabilities
from reelmill.train.localize.embedding import Layers
from reelmill.train.localize.localizer import Activations, Localizer, mean_of_branches, top_mean
from reelmill.train.localize.ranking import Ranker
from reelmill.train.localize.spec import LocalizerSpec

LONG_ACTION_QUANTILE = 0.95
MAX_DEPTH = 11
DROPOUT = 0.1
# Classes are taken to overlap if one of them spends this share of its time beside others.
MIN_OVERLAP_SHARE = 0.2
# A few raw channels are the axes of sensors, which are never worn quite alike.
MAX_MIXED_CHANNELS = 16
MIXING = 0.5
# A short action's rows count for more, since the mAP counts actions.
LENGTH_POWER = 0.5
# Distances start near this share of a long action, and change gently.
TYPICAL_DISTANCE_SHARE = 0.25
LOG_DISTANCE_GAIN = 0.25
MAX_LOG_DISTANCE = 12.0
# Pseudo-segments have faults, which the detector learns and the first round did not. So both have a say.
FIRST_ROUND_SHARE = 0.5


class Actions(NamedTuple):
    """What the training segments show."""

    # Of a long action.
    rows: int
    classes_compete: bool


def describe_actions(by_video: Iterable[np.ndarray], classes: int, overlap: bool | None) -> Actions:
    """From each video's (segments, 3): the class, and the start and end in rows."""
    lengths = [np.zeros(0)]
    own_rows = np.zeros(classes)
    shared_rows = np.zeros(classes)
    for segments in by_video:
        lengths.append(segments[:, 2] - segments[:, 1])
        moments = np.arange(math.ceil(segments[:, 2].max(initial=0))) + 0.5
        is_active = segment_labels(segments, moments, 1.0, classes)[:, 0] > 0
        own_rows += is_active.sum(axis=0)
        shared_rows += is_active[is_active.sum(axis=1) > 1].sum(axis=0)
    if overlap is None:
        overlap = bool((shared_rows > MIN_OVERLAP_SHARE * own_rows).any())
    long_rows = math.ceil(np.quantile(np.concatenate(lengths), LONG_ACTION_QUANTILE))
    return Actions(max(long_rows, 1), not overlap)


def segment_labels(segments: np.ndarray, moments: np.ndarray, step_rows: float, classes: int) -> np.ndarray:
    """(T, 2, classes): the steps from each of the (T,) `moments` to its action's start and end. 0 outside of one."""
    labels = np.zeros((len(moments), 2, classes), np.float32)
    # An action that is shorter than a step still gets one.
    slack = (step_rows - (segments[:, 2] - segments[:, 1])).clip(0) / 2
    starts = segments[:, 1] - slack
    ends = segments[:, 2] + slack
    firsts = np.searchsorted(moments, starts, side="right")
    lasts = np.searchsorted(moments, ends, side="right")
    shown = np.flatnonzero(firsts < lasts)
    # Where actions of one class overlap, the shorter one wins.
    for index in shown[np.argsort((starts - ends)[shown])]:
        inside = slice(firsts[index], lasts[index])
        labels[inside, 0, int(segments[index, 0])] = (moments[inside] - starts[index]) / step_rows
        labels[inside, 1, int(segments[index, 0])] = (ends[index] - moments[inside]) / step_rows
    return labels


class Detector(Localizer):
    """It is deep enough to see a long action whole. `first_round` found its segments, unless the labels had them."""

    def __init__(self, design: LocalizerSpec, actions: Actions, first_round: Localizer | None) -> None:
        depth = min(math.ceil(math.log2(actions.rows + 1)), MAX_DEPTH)
        # The last layer is undilated, or neighbouring rows would hardly depend on each other.
        dilations = [2**layer for layer in range(depth)] + [1]
        super().__init__(design, Layers(dilations, [len(dilations)], DROPOUT))
        self.has_background = actions.classes_compete
        # The first round tells rows apart within a video, and this adds what the scene says.
        self.scene_removal = 0.0
        self.typical_rows = TYPICAL_DISTANCE_SHARE * actions.rows
        contests = 1 if actions.classes_compete else design.classes
        self.heads = nn.ModuleList(nn.Linear(width, design.classes) for width in self.widths)
        self.rulers = nn.ModuleList(nn.Linear(width, 2 * contests) for width in self.widths)
        self.first_round = first_round
        self.ranker = Ranker(design.classes)
        # So that a saved one can be built again.
        self.register_buffer("actions", torch.tensor(actions))

    def prepared(self, streams: list[Steps]) -> list[Steps]:
        prepared = super().prepared(streams)
        for index, spec in enumerate(self.design.inputs):
            if self.training and spec.form == "vectors" and spec.width <= MAX_MIXED_CHANNELS:
                values = prepared[index].values
                mixing = torch.randn(len(values), spec.width, spec.width, device=values.device)
                prepared[index] = prepared[index].holding(values + values @ mixing * (MIXING / spec.width**0.5))
        return prepared

    def loss(self, streams: list[Steps], targets: Tensor) -> Tensor:
        """The last stream holds `segment_labels`."""
        winner, distances, shares = _by_row(streams[-1].values, self.has_background)
        is_action = shares > 0
        weights = shares**LENGTH_POWER
        weights = (weights * is_action.sum() / weights.sum().clamp(min=1e-6)).where(is_action, 1)

        total = torch.zeros((), device=targets.device)
        for branch, each in enumerate(self.embed(streams)):
            mask = each.mask[..., None, None]
            contests = log_probabilities(self.heads[branch](each.values), self.has_background)
            surprise = -(contests.gather(3, winner) * weights * mask).sum() / mask.sum().clamp(min=1)
            measured = self._distances(branch, each)
            shared = torch.minimum(measured, distances).sum(dim=3, keepdim=True)
            overlap = shared / torch.maximum(measured, distances).sum(dim=3, keepdim=True)
            misses = ((1 - overlap) * shares * mask).sum() / (shares * mask).sum().clamp(min=1e-6)
            total = total + surprise + misses + flicker(contests, each)
        return total

    def activations(self, branch: int, embedded: Steps) -> Activations:
        rows = by_class(log_probabilities(self.heads[branch](embedded.values), self.has_background)).exp()
        return Activations(rows, top_mean(rows, embedded.mask, self.design.long_rows))

    def forward(self, streams: list[Steps]) -> Activations:
        embedded = self.embed(streams)
        branches = list(enumerate(embedded))
        rows = mean_of_branches([self.activations(*branch).rows for branch in branches], embedded)
        distances = mean_of_branches([self._distances(*branch) for branch in branches], embedded)
        if self.first_round is not None:
            rows = rows.lerp(self.first_round(streams).rows, FIRST_ROUND_SHARE)
        mask = torch.stack([each.mask for each in embedded]).any(dim=0)
        return Activations(rows, top_mean(rows, mask, self.design.long_rows), distances.expand(*rows.shape, 2))

    def _distances(self, branch: int, embedded: Steps) -> Tensor:
        """(B, T, contests, 2), in rows."""
        logs = self.rulers[branch](embedded.values).float().unflatten(2, (-1, 2))
        return self.typical_rows * (LOG_DISTANCE_GAIN * logs).clamp(-MAX_LOG_DISTANCE, MAX_LOG_DISTANCE).exp()


def _by_row(labels: Tensor, classes_compete: bool) -> tuple[Tensor, Tensor, Tensor]:
    """From (B, T, 2, classes) `segment_labels`, each as (B, T, contests, 1 or 2).

    They are the option that wins the row, the distances to its ends, and the share of that action which the row is.
    Where rivals overlap, the shorter action wins.
    """
    labels = by_contest(labels, classes_compete)
    lengths = labels.sum(dim=2)
    length, winner = lengths.where(lengths > 0, torch.inf).min(dim=3, keepdim=True)
    distances = labels.take_along_dim(winner[:, :, None], dim=4)[..., 0].mT
    background = lengths.shape[3]
    return winner.where(length.isfinite(), background), distances, 1 / length
