"""Training a localiser in rounds: find segments where the labels lack them, learn to detect those, and to rank."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from reelmill.errors import UserError
from reelmill.train.data.steps import Steps
from reelmill.train.localize import pseudo_segments, schedule
from reelmill.train.localize.detector import Detector, describe_actions, segment_labels
from reelmill.train.localize.excerpts import Excerpts, RowLabels
from reelmill.train.localize.finding import Scores, build_first_round, candidates_of, mean_scores, proposals_of
from reelmill.train.localize.localizer import Localizer
from reelmill.train.localize.points import point_labels
from reelmill.train.localize.proposals import overlaps_between
from reelmill.train.localize.sequences import Videos
from reelmill.train.localize.spec import LocalizerFit
from reelmill.train.localize.threshold import best_threshold
from reelmill.train.task import FitContext
from reelmill.train.trainer import Trainer

STANDARDISING_VIDEOS = 500
# The ranker and the threshold learn from about this many rows, in this many videos at most.
REHEARSAL_ROWS = 300_000
MAX_REHEARSALS = 600
RANKER_UPDATES = 600
RANKER_BATCH = 512

# By the index in the dataset, (actions, 3): the class, and the start and end in rows.
ActionsByVideo = dict[int, np.ndarray]


class Rounds:
    def __init__(self, fit: LocalizerFit, context: FitContext) -> None:
        self._fit = fit
        self._design = fit.design
        self._context = context
        self._videos = _videos(fit, context)
        self._samples = fit.dataset.indices("train")
        self._targets = torch.as_tensor(fit.dataset.targets, device=context.device).float()
        self._lengths = np.zeros(len(self._targets), int)
        self._lengths[self._samples] = [self._videos.rows(index) for index in self._samples.tolist()]
        self._curves: list[Tensor] = []

    def run(self) -> tuple[Localizer, dict[str, Tensor]]:
        """Also the loss of each epoch, and the threshold for showing a segment."""
        segments = self._labelled_actions()
        localizer = None
        if self._design.settings.has_first_round:
            localizer = self._first_round(segments)
            segments = self._pseudo_segments(localizer, segments)
        if localizer is None or self._design.has_detector:
            localizer = self._detector(segments, localizer)
        rehearsed = self._rehearsal(localizer)
        if isinstance(localizer, Detector):
            self._train_ranker(localizer, rehearsed, segments)
        proposals = [proposals_of([localizer], scores) for _, scores in rehearsed]
        threshold = best_threshold(proposals, [segments[index] for index, _ in rehearsed])
        return localizer, {"curve": torch.cat(self._curves), "threshold": torch.tensor(threshold)}

    def _labelled_actions(self) -> ActionsByVideo:
        in_rows = {}
        for index, actions in self._fit.actions.items():
            rows = self._lengths[index]
            spans = actions[:, 1:] * rows / self._videos.seconds(index)
            in_rows[index] = np.column_stack([actions[:, 0], spans.clip(0, rows)])[spans[:, 0] <= rows]
        if in_rows and not any(map(len, in_rows.values())):
            raise UserError("All training actions start after their videos end. Give the times in seconds.")
        return in_rows

    def _first_round(self, points: ActionsByVideo) -> Localizer:
        design = self._design

        def labels(index: int, moments: np.ndarray, _: float) -> np.ndarray:
            return point_labels(points[index], moments, design.classes, design.classes_compete)

        torch.manual_seed(self._fit.seed)
        localizer = build_first_round(design)
        if design.settings.supervision == "points":
            allowed_rows = np.zeros(design.classes)
            for index in points:
                moments = np.arange(max(2, self._lengths[index])) + 0.5
                allowed_rows += labels(index, moments, 1)[:, 0].sum(axis=0)
            localizer.frequencies[:] = torch.as_tensor(allowed_rows / self._lengths.sum())
            self._train(localizer, schedule.excerpt_rows(design), labels)
        else:
            localizer.frequencies[:] = self._targets[self._samples].mean(dim=0)
            self._train(localizer, schedule.whole_video_rows(design.is_wide))
        return localizer

    def _pseudo_segments(self, first_round: Localizer, points: ActionsByVideo) -> ActionsByVideo:
        segments = {}
        for index in self._samples.tolist():
            scores = mean_scores([first_round], self._videos[index]).rows
            if self._design.settings.supervision == "points":
                segments[index] = pseudo_segments.from_points(scores, points[index], self._design.classes_compete)
            else:
                classes = np.flatnonzero(self._fit.dataset.targets[index])
                segments[index] = pseudo_segments.from_classes(scores, classes, first_round.has_background)
        return segments

    def _detector(self, segments: ActionsByVideo, first_round: Localizer | None) -> Detector:
        design = self._design

        def labels(index: int, moments: np.ndarray, step_rows: float) -> np.ndarray:
            return segment_labels(segments[index], moments, step_rows, design.classes)

        actions = describe_actions(segments.values(), design.classes, design.settings.overlap)
        torch.manual_seed(self._fit.seed)
        detector = Detector(design, actions, None)
        self._train(detector, schedule.excerpt_rows(design, actions.rows), labels)
        detector.first_round = first_round
        return detector

    def _train(self, localizer: Localizer, max_rows: int, row_labels: RowLabels | None = None) -> None:
        device = self._context.device
        localizer.to(device)
        some = self._samples[:: len(self._samples) // STANDARDISING_VIDEOS + 1].tolist()
        for stream, prepare in enumerate(localizer.prepares):
            prepare.fit(self._videos[index][stream].to(device) for index in some)  # type: ignore[operator]
        localizer.begin(self._targets[self._samples])

        def loss(batch: np.ndarray, streams: list[Steps]) -> Tensor:
            return localizer.loss([stream.to(device) for stream in streams], self._targets[batch])

        excerpts = Excerpts(self._videos, self._samples, self._lengths, max_rows, schedule.BATCH_ROWS, row_labels)
        batches = len(excerpts.shuffle(np.random.default_rng(0)))
        epochs = self._design.settings.epochs or schedule.default_epochs(batches, self._design.is_wide)
        settings = self._design.settings
        weight_decay = settings.weight_decay
        if weight_decay is None and self._design.is_wide:
            weight_decay = schedule.WIDE_WEIGHT_DECAYS[settings.supervision]
        trainer = partial(Trainer, excerpts.shuffle, excerpts.load, loss, epochs)
        trainer = partial(trainer, learning_rate=settings.learning_rate, weight_decay=weight_decay)
        self._curves.append(self._run(localizer, trainer))

    def _run(self, model: nn.Module, trainer: Callable[..., Trainer]) -> Tensor:
        stage = len(self._curves)
        checkpoint = self._context.store.fit(self._fit.digest).with_suffix(f".{stage}.partial")
        curve_path = self._context.store.curve(f"{self._fit.title}-{type(model).__name__.lower()}", self._fit.digest)
        with self._context.store.writing():
            return trainer(seed=3 * self._fit.seed + stage, checkpoint=checkpoint, curve_path=curve_path).run(model)

    def _rehearsal(self, localizer: Localizer) -> list[tuple[int, Scores]]:
        """Training videos, with their scores under training's disturbances. Those are more like a new video's."""
        order = np.resize(np.random.default_rng(self._fit.seed).permutation(self._samples), MAX_REHEARSALS)
        order = order[: np.searchsorted(self._lengths[order].cumsum(), REHEARSAL_ROWS) + 1]
        torch.manual_seed(self._fit.seed)
        localizer.train()
        rehearsed = [(index, mean_scores([localizer], self._videos[index])) for index in order.tolist()]
        localizer.eval()
        return rehearsed

    def _train_ranker(self, detector: Detector, rehearsed: list[tuple[int, Scores]], segments: ActionsByVideo) -> None:
        columns = []
        for index, scores in rehearsed:
            for label in scores.likely_classes:
                found = candidates_of(scores, label)
                own = segments[index][segments[index][:, 0] == label, 1:]
                touching, _, pair_overlaps = overlaps_between(found.spans, own)
                best = np.zeros(len(found.spans), np.float32)
                np.maximum.at(best, touching, pair_overlaps)
                columns.append((found.traits, np.full(len(best), label), best))
        device = self._context.device
        traits, labels, overlaps = (
            torch.as_tensor(np.concatenate(column), device=device) for column in zip(*columns, strict=True)
        )
        ranker = detector.ranker
        ranker.begin(torch.as_tensor(np.concatenate(list(segments.values()))).float())

        def shuffle(random: np.random.Generator) -> list[np.ndarray]:
            return list(random.integers(len(traits), size=(RANKER_UPDATES, RANKER_BATCH)))

        def loss(batch: np.ndarray, _: list[Steps]) -> Tensor:
            return nn.functional.binary_cross_entropy_with_logits(ranker(traits[batch], labels[batch]), overlaps[batch])

        self._run(ranker, partial(Trainer, shuffle, lambda batches: ([] for _ in batches), loss, 1))


def _videos(fit: LocalizerFit, context: FitContext) -> Videos:
    data = context.data
    design = fit.design
    streams = [data.features[spec.name] for spec in design.inputs]
    key = (fit.dataset.digest, design.inputs, design.rows_a_second)
    return data.only(key, partial(Videos, streams, design, fit.dataset.ids, data.memory_bytes, data.beat))
