"""Classifiers of one stream, and of several fused early."""

from pkgutil import resolve_name
from typing import NamedTuple

import torch
from torch import Tensor, nn

from reelmill.config.methods import EARLY, NETWORKS
from reelmill.train.classify.methods import DROPOUT
from reelmill.train.data.inputs import Input
from reelmill.train.data.preparing import Prepare
from reelmill.train.data.steps import Steps
from reelmill.train.fusion.early import EarlyFusion

# How often training hides a stream, so that the model learns to do without it.
STREAM_DROPOUT = 0.1


class Output(NamedTuple):
    """`logits` are (B, classes), and mean nothing where no stream is `present`."""

    logits: Tensor
    present: Tensor
    # Each stream's own, which also learn the classes.
    sides: tuple["Output", ...] = ()
    penalty: Tensor | float = 0.0
    pooled: Tensor | None = None


def make_head(channels: int, classes: int, dropout: float) -> nn.Module:
    """It takes the mean and the maximum over time."""
    return nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * channels, classes))


class StreamNetwork(nn.Module):
    def __init__(self, spec: Input, classes: int, dropout: float = DROPOUT) -> None:
        super().__init__()
        self.channels = spec.channels
        self.prepare = Prepare(spec)
        self.stages = nn.ModuleList(resolve_name(NETWORKS[spec.encoder])(spec, self.prepare.width))
        self.head = make_head(spec.channels, classes, dropout)

    def classify(self, encoded: Steps) -> Output:
        pooled = encoded.pooled()
        return Output(self.head(pooled), encoded.present, pooled=pooled)

    def forward(self, streams: list[Steps]) -> Output:
        stream = self.prepare(streams[0])
        for stage in self.stages:
            stream = stage(stream)
        return self.classify(stream)


class FusedNetwork(nn.Module):
    """The streams' networks side by side, with a fusion method between their stages or after them."""

    def __init__(self, specs: tuple[Input, ...], method: str, classes: int, dropout: float = DROPOUT) -> None:
        super().__init__()
        self.branches = nn.ModuleList(StreamNetwork(spec, classes, dropout) for spec in specs)
        self.fusion: EarlyFusion = resolve_name(EARLY[method])(len(specs), specs[0].channels)
        self.head = make_head(specs[0].channels, classes, dropout) if self.fusion.merges else None

    @property
    def streams(self) -> list[StreamNetwork]:
        return list(self.branches)  # type: ignore[arg-type]

    def taps(self, streams: list[Steps]) -> list[list[Steps]]:
        """Every stream after each stage."""
        streams = [branch.prepare(stream) for branch, stream in zip(self.streams, streams, strict=True)]
        taps = []
        for level, stages in enumerate(zip(*(branch.stages for branch in self.streams), strict=True)):
            streams = self.fusion.exchange(
                [stage(stream) for stage, stream in zip(stages, streams, strict=True)], level
            )
            taps.append(streams)
        return taps

    def forward(self, streams: list[Steps]) -> Output:
        if self.training:
            hidden = torch.randint(round(1 / STREAM_DROPOUT), (len(streams[0].mask), 1), device=streams[0].mask.device)
            streams = [stream._replace(mask=stream.mask & (hidden != index)) for index, stream in enumerate(streams)]
        taps = self.taps(streams)
        sides = tuple(branch.classify(stream) for branch, stream in zip(self.streams, taps[-1], strict=True))
        present = torch.stack([side.present for side in sides])[..., None]
        logits = (torch.stack([side.logits for side in sides]) * present).sum(dim=0) / present.sum(dim=0).clamp(min=1)
        penalty: Tensor | float = 0.0
        if self.head:
            merged, penalty = self.fusion.merge(taps)
            fused = self.head(merged.pooled())
            # A method with a main stream has nothing to say without it, and then the others' own heads decide.
            logits = (fused + logits if self.fusion.adds_stream_logits else fused).where(
                merged.present[:, None], logits
            )
        return Output(logits, present.any(dim=0)[:, 0], sides, penalty)
