"""What every localiser shares: preparing streams, fusing them early or late, and embedding them in time."""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from reelmill.train.data.inputs import MAX_RAW_WIDTH
from reelmill.train.data.preparing import Prepare
from reelmill.train.data.steps import Steps, any_of
from reelmill.train.localize.embedding import Embedding, Layers, layers_seeing
from reelmill.train.localize.spec import LocalizerSpec

# An action is taken to fill at least one row in this many.
TOP_SHARE = 8


class Activations(NamedTuple):
    """(B, T, classes) and (B, classes), both in [0, 1]."""

    rows: Tensor
    video: Tensor
    # A detector's: (B, T, classes, 2), how many rows each row lies from its action's start and end.
    distances: Tensor | None = None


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


def mean_of_branches(values: list[Tensor], embedded: list[Steps]) -> Tensor:
    """Each (B, T, ...). At each row, only the branches that have data there count."""
    masks = torch.stack([each.mask for each in embedded])
    masks = masks.view(*masks.shape, *[1] * (values[0].ndim - 2))
    return (torch.stack(values) * masks).sum(dim=0) / masks.sum(dim=0).clamp(min=1)


class Localizer(nn.Module):
    """Fused early, one embedding takes all streams. Fused late, each has its own. All branches are averaged."""

    # Whether a row's classes and its background add up to 1.
    has_background = False
    # (classes,): the share of the training rows at which the labels allow each. It is set before training.
    frequencies: Tensor

    def __init__(self, design: LocalizerSpec, layers: Layers | None = None) -> None:
        super().__init__()
        self.design = design
        self.scene_removal = design.scene_removal
        self.register_buffer("frequencies", torch.zeros(design.classes), persistent=False)
        layers = layers or layers_seeing([seconds * design.rows_a_second for seconds in design.context_seconds])
        self.prepares = nn.ModuleList(Prepare(spec) for spec in design.inputs)
        indices = list(range(len(design.inputs)))
        # The streams of each embedding.
        self.groups = [indices] if design.settings.fusion == "early" else [[index] for index in indices]
        self.embeddings = nn.ModuleList()
        # Of each branch.
        self.widths: list[int] = []
        for group in self.groups:
            is_wide = sum(design.inputs[index].width for index in group) > MAX_RAW_WIDTH
            inputs = sum(design.inputs[index].width * design.readings[index] for index in group)
            embedding = Embedding(inputs, is_wide, layers)
            self.embeddings.append(embedding)
            self.widths += [embedding.width] * len(layers.branch_depths)

    def prepared(self, streams: list[Steps]) -> list[Steps]:
        """One for each input, at the rate of its readings."""
        prepared = []
        for prepare, stream, spec in zip(self.prepares, streams, self.design.inputs, strict=False):
            stream = prepare(stream)
            if spec.is_wide and self.scene_removal:
                stream = stream.holding(stream.values - self.scene_removal * stream.mean()[:, None])
            prepared.append(stream)
        return prepared

    def embed(self, streams: list[Steps]) -> list[Steps]:
        """One for each branch."""
        rows = list(map(_in_rows, self.prepared(streams), self.design.readings))
        embedded = []
        for group, embedding in zip(self.groups, self.embeddings, strict=True):
            own = [rows[index] for index in group]
            joined = torch.cat([stream.values for stream in own], dim=2)
            embedded += embedding(any_of(own, joined))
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
        rows = mean_of_branches([each.rows for each in by_branch], embedded)
        video = torch.stack([each.video for each in by_branch])
        present = torch.stack([each.present for each in embedded])[..., None]
        # An action's activation dips wherever it briefly looks like another, and unsmoothed that splits it.
        size = self.design.smooth_rows
        rows = nn.functional.avg_pool1d(rows.mT, size, 1, size // 2, count_include_pad=False).mT
        return Activations(rows, (video * present).sum(dim=0) / present.sum(dim=0).clamp(min=1))


def _in_rows(stream: Steps, readings: int) -> Steps:
    """(B, T * readings, D) -> (B, T, readings * D)."""
    values = stream.values.unflatten(1, (-1, readings)).flatten(2)
    mask = stream.mask.unflatten(1, (-1, readings)).any(dim=2)
    return Steps(values, mask, stream.span)
