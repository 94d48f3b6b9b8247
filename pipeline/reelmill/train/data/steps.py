"""A batch of one stream, at any stage of a model, with the times that let streams be aligned."""

from typing import NamedTuple

import torch
from torch import Tensor


class Steps(NamedTuple):
    """`values` is (B, T, ...). The T steps evenly divide each sample's `span`, (B, 2) seconds.

    `mask` is (B, T), and false where there is no data: throughout, for a sample that lacks the stream.
    """

    values: Tensor
    mask: Tensor
    span: Tensor

    @property
    def present(self) -> Tensor:
        """(B,) bool."""
        return self.mask.any(dim=1)

    def to(self, device: str) -> "Steps":
        return Steps(*(tensor.to(device) for tensor in self))

    def holding(self, values: Tensor) -> "Steps":
        """The same span with other (B, T', D) values, zeroed where there is no data."""
        mask = self.mask
        if values.shape[1] != mask.shape[1]:
            mask = torch.adaptive_max_pool1d(mask[:, None].float(), values.shape[1])[0][:, 0] > 0
        return Steps(values * mask[..., None], mask, self.span)

    def mean(self) -> Tensor:
        """(B, D)."""
        return self.values.sum(dim=1) / self.mask.sum(dim=1, keepdim=True).clamp(min=1)

    def pooled(self) -> Tensor:
        """(B, 2 D): the mean and the maximum over time."""
        highest = self.values.masked_fill(~self.mask[..., None], -1e4).amax(dim=1)
        return torch.cat([self.mean(), highest * self.present[:, None]], dim=1)

    def during(self, span: Tensor, steps: int) -> "Steps":
        """Each of `steps` steps of another span gets the step that is under way at its middle.

        A stream of one timeless row holds throughout, and a timeless span sees the whole stream.
        """
        shares = (torch.arange(steps, device=span.device) + 0.5) / steps
        seconds = span[:, :1] + shares * span.diff()
        position = (seconds - self.span[:, :1]) / self.span.diff().clamp(min=1e-6)
        position = torch.where(span.diff().isfinite() & self.span.diff().isfinite(), position, shares)
        index = (position * self.mask.shape[1]).long().clamp(0, self.mask.shape[1] - 1)
        mask = self.mask.gather(1, index) & (position >= 0) & (position < 1)
        # Unlike a gather's, an index's gradient is repeatable on CUDA.
        values = self.values[torch.arange(len(index), device=index.device)[:, None], index]
        return Steps(values * mask[..., None], mask, span)

    def onto(self, other: "Steps") -> "Steps":
        return self.during(other.span, other.mask.shape[1])


def on_one_timeline(streams: list[Steps]) -> list[Steps]:
    """All streams over the span from the earliest start to the latest end, with as many steps as the finest has."""
    spans = torch.stack([stream.span for stream in streams])
    is_timed = torch.stack([stream.present for stream in streams]) & spans[..., 1].isfinite()
    span = torch.stack(
        [spans[..., 0].where(is_timed, torch.inf).amin(0), spans[..., 1].where(is_timed, 0).amax(0)], dim=1
    )
    span = span.where(is_timed.any(dim=0)[:, None], span.new_tensor([0, torch.inf]))
    return [stream.during(span, max(each.mask.shape[1] for each in streams)) for stream in streams]


def any_of(streams: list[Steps], values: Tensor) -> Steps:
    """`values` on the streams' common timeline, present wherever one of them is."""
    mask = torch.stack([stream.mask for stream in streams]).any(dim=0)
    return Steps(values * mask[..., None], mask, streams[0].span)
