"""Training a localiser from each video's set of classes, and finding segments with it."""

from collections.abc import Mapping
from functools import partial
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor

from reelmill.config.methods import LOCALIZERS
from reelmill.errors import UserError
from reelmill.evaluation.segments import Segment
from reelmill.train.data.steps import Steps
from reelmill.train.localize.localizer import Localizer
from reelmill.train.localize.proposals import propose
from reelmill.train.localize.sequences import BATCH, Videos, by_length
from reelmill.train.localize.spec import LocalizerFit, LocalizerSpec
from reelmill.train.task import FitContext
from reelmill.train.trainer import Trainer, restored

UPDATES = 350
MIN_EPOCHS = 10
MAX_EPOCHS = 150
MAX_WIDE_EPOCHS = 30
STANDARDISING_VIDEOS = 500
# Classes below this are not looked for, unless none is above it.
MIN_VIDEO_SCORE = 0.02


def build_localizer(design: LocalizerSpec, state: Mapping[str, Tensor] | None = None) -> Localizer:
    localizer: Localizer = resolve_name(LOCALIZERS[design.settings.model])(design)
    return restored(localizer, state)


def fit_localizer(fit: LocalizerFit, context: FitContext) -> tuple[Localizer, Tensor]:
    """Also the loss of each epoch."""
    device = context.device
    videos = _videos(fit, context)
    samples = fit.dataset.indices("train")
    settings = fit.design.settings
    targets = torch.as_tensor(fit.dataset.targets, device=device).float()
    lengths = np.zeros(len(targets))
    lengths[samples] = [videos[index][0].mask.shape[1] for index in samples.tolist()]

    torch.manual_seed(fit.seed)
    localizer = build_localizer(fit.design).to(device)
    epochs = settings.epochs or localizer.epoch_factor * _default_epochs(len(samples), fit.design.is_wide)
    some = samples[:: len(samples) // STANDARDISING_VIDEOS + 1].tolist()
    for stream, prepare in enumerate(localizer.prepares):
        prepare.fit(videos[index][stream].to(device) for index in some)  # type: ignore[operator]
    localizer.begin(targets[samples])

    def train(stage: int, pseudo_labels: dict[int, Tensor] | None) -> Tensor:
        def loss(batch: np.ndarray, streams: list[Steps]) -> Tensor:
            return localizer.loss([stream.to(device) for stream in streams], targets[batch])

        shuffle = partial(by_length, samples, lengths)
        load = partial(videos.training_batches, extra=pseudo_labels)
        checkpoint = context.store.fit(fit.digest).with_suffix(f".{stage}.partial")
        with context.store.writing():
            return Trainer(shuffle, load, loss, epochs, 2 * fit.seed + stage, checkpoint).run(localizer)

    curves = [train(0, None)]
    if settings.has_second_stage:
        labels = {index: pseudo_labels_of(localizer, videos[index], targets[index]) for index in samples.tolist()}
        curves.append(train(1, labels))
    return localizer, torch.cat(curves)


def _videos(fit: LocalizerFit, context: FitContext) -> Videos:
    data = context.data
    streams = [data.features[spec.name] for spec in fit.design.inputs]
    key = (fit.dataset.digest, fit.design.inputs, fit.design.rows_a_second)
    return data.only(key, partial(Videos, streams, fit.design, fit.dataset.ids, data.memory_bytes, data.beat))


def _default_epochs(videos: int, is_wide: bool) -> int:
    epochs = max(round(UPDATES * BATCH / videos), MIN_EPOCHS)
    return min(epochs, MAX_WIDE_EPOCHS if is_wide else MAX_EPOCHS)


@torch.no_grad()
def pseudo_labels_of(localizer: Localizer, video: list[Steps], classes: Tensor) -> Tensor:
    """(T, classes): for the video's own classes, the rows in the upper half of the activation's range."""
    rows = localizer([stream.to(str(classes.device)) for stream in video]).rows[0]
    low = rows.amin(dim=0)
    high = rows.amax(dim=0)
    return ((rows >= torch.minimum((low + high) / 2, 0.8 * high)) * classes).cpu()


@torch.no_grad()
def mean_activations(localizers: list[Localizer], video: list[Steps]) -> tuple[np.ndarray, np.ndarray]:
    """(T, classes) and (classes,)."""
    device = str(next(localizers[0].parameters()).device)
    results = [localizer([stream.to(device) for stream in video]) for localizer in localizers]
    rows, scores = (torch.cat(each).mean(dim=0).cpu().numpy() for each in zip(*results, strict=True))
    # Rounding may overshoot a little.
    if not ((rows > -0.001) & (rows < 1.001)).all():
        name = localizers[0].design.settings.model
        raise UserError(f'The localiser "{name}" gave activations that are not from 0 to 1. Correct its `activations`.')
    return rows, scores


def find_segments(localizers: list[Localizer], video: list[Steps]) -> np.ndarray:
    """(segments, 4): class, start and end in seconds, and score."""
    rows, scores = mean_activations(localizers, video)
    seconds_a_row = float(video[0].span[0, 1]) / len(rows)
    found = [np.zeros((0, 4))]
    for label in np.flatnonzero(scores >= min(MIN_VIDEO_SCORE, scores.max())):
        proposals = propose(rows[:, label], scores[label]) * (seconds_a_row, seconds_a_row, 1)
        found.append(np.column_stack([np.full(len(proposals), label), proposals]))
    return np.concatenate(found)


def as_segments(video: str, found: np.ndarray, classes: list[str]) -> list[Segment]:
    return [
        Segment(video, classes[int(label)], round(start, 3), round(end, 3), round(score, 5))
        for label, start, end, score in found.tolist()
    ]
