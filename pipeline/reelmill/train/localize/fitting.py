"""Training a localiser from each video's set of classes, and finding segments with it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor

from reelmill.config.methods import LOCALIZERS
from reelmill.train.data.steps import Steps
from reelmill.train.localize.localizer import Localizer
from reelmill.train.localize.proposals import propose
from reelmill.train.localize.sequences import BATCH, Videos, by_length
from reelmill.train.localize.spec import LocalizerFit, LocalizerSpec
from reelmill.train.trainer import Trainer, restored

UPDATES, MIN_EPOCHS, MAX_EPOCHS, MAX_WIDE_EPOCHS = 350, 10, 150, 30
STANDARDISING_VIDEOS = 500
# Classes below this are not looked for, unless none is above it.
MIN_VIDEO_SCORE = 0.02


def build_localizer(design: LocalizerSpec, state: Mapping[str, Tensor] | None = None) -> Localizer:
    localizer: Localizer = resolve_name(LOCALIZERS[design.settings.model])(design)
    return restored(localizer, state)


def fit_localizer(fit: LocalizerFit, videos: Videos, device: str, checkpoint: Path) -> tuple[Localizer, Tensor]:
    """Also the loss of each epoch."""
    samples, settings = fit.dataset.indices("train"), fit.design.settings
    targets = torch.as_tensor(fit.dataset.targets, device=device).float()
    lengths = np.zeros(len(targets))
    lengths[samples] = [videos[index][0].mask.shape[1] for index in samples.tolist()]

    torch.manual_seed(fit.seed)
    localizer = build_localizer(fit.design).to(device)
    epochs = settings.epochs or localizer.epoch_factor * min(
        max(round(UPDATES * BATCH / len(samples)), MIN_EPOCHS), MAX_WIDE_EPOCHS if fit.design.is_wide else MAX_EPOCHS
    )
    some = samples[:: len(samples) // STANDARDISING_VIDEOS + 1].tolist()
    for stream, prepare in enumerate(localizer.prepares):
        prepare.fit(videos[index][stream].to(device) for index in some)  # type: ignore[operator]
    localizer.begin(targets[samples])

    def train(stage: int, pseudo_labels: dict[int, Tensor] | None) -> Tensor:
        def loss(batch: np.ndarray, streams: list[Steps]) -> Tensor:
            return localizer.loss([stream.to(device) for stream in streams], targets[batch])

        load, path = partial(videos.training_batches, extra=pseudo_labels), checkpoint.with_suffix(f".{stage}.partial")
        return Trainer(partial(by_length, samples, lengths), load, loss, epochs, 2 * fit.seed + stage, path).run(
            localizer
        )

    curves = [train(0, None)]
    if settings.has_second_stage:
        labels = {index: pseudo_labels_of(localizer, videos[index], targets[index]) for index in samples.tolist()}
        curves.append(train(1, labels))
    return localizer, torch.cat(curves)


@torch.no_grad()
def pseudo_labels_of(localizer: Localizer, video: list[Steps], classes: Tensor) -> Tensor:
    """(T, classes): for the video's own classes, the rows in the upper half of the activation's range."""
    rows = localizer([stream.to(str(classes.device)) for stream in video]).rows[0]
    low, high = rows.amin(dim=0), rows.amax(dim=0)
    return ((rows >= torch.minimum((low + high) / 2, 0.8 * high)) * classes).cpu()


@torch.no_grad()
def mean_activations(localizers: list[Localizer], video: list[Steps]) -> tuple[np.ndarray, np.ndarray]:
    """(T, classes) and (classes,)."""
    device = str(next(localizers[0].parameters()).device)
    results = [localizer([stream.to(device) for stream in video]) for localizer in localizers]
    rows, scores = (torch.cat(each).mean(dim=0).cpu().numpy() for each in zip(*results, strict=True))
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
