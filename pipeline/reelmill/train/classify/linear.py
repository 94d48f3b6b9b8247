"""A linear classifier on a summary over time."""

from collections.abc import Callable, Iterable
from typing import cast

import torch
from torch import Tensor, nn

from reelmill.config.methods import ZERO_SHOT
from reelmill.heads import Head
from reelmill.train.classify.networks import Output
from reelmill.train.data.inputs import MIN_SEQUENCE_ROWS, Input
from reelmill.train.data.preparing import Prepare
from reelmill.train.data.steps import Steps

# The mean cannot tell sitting down from standing up. So many slow cosines over time can.
TRENDS = 4


def _terms(spec: Input) -> int:
    return 1 + TRENDS * (spec.steps >= MIN_SEQUENCE_ROWS and spec.encoder != ZERO_SHOT)


def summary(stream: Steps, terms: int) -> Tensor:
    """(B, T, D) -> (B, terms * D): the mean over time, and then the first cosine components of what it leaves."""
    mean = stream.mean()
    steps = stream.mask.shape[1]
    times = (torch.arange(steps, device=mean.device) + 0.5) / steps
    cosines = (torch.pi * torch.arange(1, terms, device=mean.device)[:, None] * times).cos()
    trends = cosines @ stream.holding(stream.values - mean[:, None]).values / steps
    return torch.cat([mean, trends.flatten(1)], dim=1)


class LinearClassifier(nn.Module):
    """On several streams, it is early fusion by concatenation. A missing stream counts as its mean."""

    # Whether vectors are scaled to a length of 1 before they are standardised.
    has_unit_rows: Tensor

    def __init__(self, specs: tuple[Input, ...], classes: int) -> None:
        super().__init__()
        self.prepares = nn.ModuleList(Prepare(spec) for spec in specs)
        self._specs = specs
        self.linear = nn.Linear(sum(_terms(spec) * spec.width for spec in specs), classes)
        self.register_buffer("has_unit_rows", torch.tensor(False))

    def standardise(self, has_unit_rows: bool, training_batches: Callable[[], Iterable[list[Steps]]]) -> None:
        self.has_unit_rows.fill_(has_unit_rows)
        for index, prepare in enumerate(self.prepares):
            cast(Prepare, prepare).fit(self._scaled(batch)[index] for batch in training_batches())

    @torch.no_grad()
    def take_texts(self, head: Head) -> None:
        """In place of training. Nothing is standardised."""
        self.has_unit_rows.fill_(True)
        self.linear.weight[:] = torch.as_tensor(head.weight) * (head.cosine_scale or 1)
        self.linear.bias[:] = 0

    def summaries(self, streams: list[Steps]) -> Tensor:
        parts = zip(self.prepares, self._scaled(streams), self._specs, strict=True)
        return torch.cat([summary(prepare(stream), _terms(spec)) for prepare, stream, spec in parts], dim=1)

    def gains(self, trend_gain: float) -> Tensor:
        """(features,): what to multiply the summaries by."""
        is_mean = torch.cat([torch.arange(_terms(spec) * spec.width) < spec.width for spec in self._specs])
        return torch.where(is_mean, 1, trend_gain).to(self.linear.weight)

    def forward(self, streams: list[Steps]) -> Output:
        present = torch.stack([stream.present for stream in streams]).any(dim=0)
        return Output(self.linear(self.summaries(streams)), present)

    def _scaled(self, streams: list[Steps]) -> list[Steps]:
        if not self.has_unit_rows:
            return streams
        scaled = []
        for stream, spec in zip(streams, self._specs, strict=True):
            is_vectors = spec.form == "vectors"
            scaled.append(
                stream._replace(values=nn.functional.normalize(stream.values, dim=2)) if is_vectors else stream
            )
        return scaled
