"""What every localiser shares: preparing streams, fusing them early or late, and embedding them in time."""

import math
from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from reelmill.train.data.inputs import MAX_RAW_WIDTH
from reelmill.train.data.preparing import Prepare
from reelmill.train.data.steps import Steps, any_of
from reelmill.train.encoders.layers import TimeConv
from reelmill.train.localize.spec import LocalizerSpec

# The embedding sees about this much around a row, or three rows if they are longer.
CONTEXT_SECONDS = 2.0
# An action is taken to fill at least one row in this many.
TOP_SHARE = 8


class Activations(NamedTuple):
    """(B, T, classes) and (B, classes), both in [0, 1]."""

    rows: Tensor
    video: Tensor


class Embedding(nn.Module):
    """Temporal convolutions: (B, T, inputs) -> (B, T, width). Their reach and size follow the rate and the input."""

    def __init__(self, inputs: int, rows_a_second: float) -> None:
        super().__init__()
        is_wide = inputs > MAX_RAW_WIDTH
        self.width = 256 if is_wide else 64
        depth = max(1, round(math.log2(CONTEXT_SECONDS * rows_a_second + 1)) - 1)
        self.project = nn.Linear(inputs, self.width)
        self.convs = nn.ModuleList(TimeConv(self.width, self.width, 3, dilation=2**n) for n in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(self.width) for _ in range(depth))
        self.dropout = 0.5 if is_wide else 0.2

    def forward(self, stream: Steps) -> Steps:
        stream = stream.holding(self.project(stream.values).relu())
        for conv, norm in zip(self.convs, self.norms, strict=True):
            values = stream.values
            # Dropping whole channels costs a fraction of dropping single values.
            dropped = values * nn.functional.dropout(torch.ones_like(values[:, :1]), self.dropout, self.training)
            stream = stream.holding(values + norm(conv(dropped)).relu())
        return stream


def top_mean(values: Tensor, mask: Tensor, long_rows: int | None = None) -> Tensor:
    """(B, T, C) -> (B, C): the mean of each class's highest rows.

    A video of over `long_rows` takes no more of them, or its background would drown a short action.
    """
    counts = (mask.sum(dim=1, keepdim=True).clamp(0, long_rows) // TOP_SHARE).clamp(min=1)
    highest = values.masked_fill(~mask[..., None], -1e4).topk(int(counts.max()), dim=1).values
    is_used = (torch.arange(highest.shape[1], device=mask.device) < counts) & mask.any(dim=1, keepdim=True)
    return (highest * is_used[..., None]).sum(dim=1) / counts


def shared_out(targets: Tensor, has_background: bool) -> Tensor:
    """(B, classes) zeros and ones -> a distribution. A background class comes last, for videos with no other."""
    if has_background:
        targets = torch.cat([targets, (targets.sum(dim=1, keepdim=True) == 0).to(targets)], dim=1)
    return targets / targets.sum(dim=1, keepdim=True).clamp(min=1)


class Localizer(nn.Module):
    """Fused early, one branch takes all streams. Fused late, each has its own, and their results are averaged."""

    epoch_factor = 1

    def __init__(self, design: LocalizerSpec) -> None:
        super().__init__()
        self.design = design
        self.prepares = nn.ModuleList(Prepare(spec) for spec in design.inputs)
        widths = [spec.width for spec in design.inputs]
        # The streams of each branch.
        self.groups = [[index] for index in range(len(widths))]
        if design.settings.fusion == "early":
            self.groups = [list(range(len(widths)))]
        self.embeddings = nn.ModuleList()
        for group in self.groups:
            group_width = sum(widths[index] for index in group)
            self.embeddings.append(Embedding(group_width, design.rows_a_second))
        self.widths = [int(embedding.width) for embedding in self.embeddings]  # type: ignore[arg-type]

    def embed(self, streams: list[Steps]) -> list[Steps]:
        """One for each branch."""
        prepared = [prepare(stream) for prepare, stream in zip(self.prepares, streams, strict=False)]
        embedded = []
        for group, embedding in zip(self.groups, self.embeddings, strict=True):
            own = [prepared[index] for index in group]
            joined = torch.cat([stream.values for stream in own], dim=2)
            embedded.append(embedding(any_of(own, joined)))
        return embedded

    def begin(self, targets: Tensor) -> None:
        """Called before training, with the training videos' (videos, classes) labels."""

    @abstractmethod
    def loss(self, streams: list[Steps], targets: Tensor) -> Tensor:
        """One number for a batch. `targets` are (B, classes) zeros and ones. Start with `self.embed(streams)`."""

    @abstractmethod
    def activations(self, branch: int, embedded: Steps) -> Activations:
        """From one branch's `embedded.values`, (B, T, self.widths[branch]). `embedded.mask` is false in the padding."""

    def forward(self, streams: list[Steps]) -> Activations:
        embedded = self.embed(streams)
        by_branch = [self.activations(branch, each) for branch, each in enumerate(embedded)]
        rows = torch.stack([each.rows for each in by_branch])
        video = torch.stack([each.video for each in by_branch])
        masks = torch.stack([each.mask for each in embedded])[..., None]
        present = masks.any(dim=2)
        rows = (rows * masks).sum(dim=0) / masks.sum(dim=0).clamp(min=1)
        # An action's activation dips wherever it briefly looks like another, and unsmoothed that splits it.
        reach = max(0, int((self.design.settings.smooth_seconds * self.design.rows_a_second - 1) / 2))
        rows = nn.functional.avg_pool1d(rows.mT, 2 * reach + 1, 1, reach, count_include_pad=False).mT
        return Activations(rows, (video * present).sum(dim=0) / present.sum(dim=0).clamp(min=1))
