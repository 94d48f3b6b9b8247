"""What an early fusion method is."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from torch import Tensor, nn

from reelmill.train.data.steps import Steps

# The fused features, and a term to add to the loss.
Merged = tuple[Steps, Tensor | float]
Loss = Callable[[Tensor, Tensor], Tensor]


class EarlyFusion(nn.Module):
    """Built from the number of streams and their width. It overrides `exchange`, `merge` or both.

    Streams are (B, T, width), each on its own timeline. The first is the main one, where that matters.
    """

    # If not, the prediction is the mean of the streams' own logits.
    merges: ClassVar[bool] = True
    adds_stream_logits: ClassVar[bool] = False

    def exchange(self, streams: list[Steps], level: int) -> list[Steps]:
        """Called after each of the encoders' four stages."""
        return streams

    def merge(self, taps: list[list[Steps]]) -> Merged:
        """`taps[level][stream]` holds each stream after each stage. Most methods need only `taps[-1]`."""
        return self(taps[-1])

    def search(
        self, taps: Iterator[list[list[Steps]]], targets: Tensor, held_out: Tensor, classes: int, loss: Loss
    ) -> None:
        """Choose an architecture before training, from the training samples' taps. Those `held_out` judge it."""


def per_stream(count: int, make: Callable[[], nn.Module]) -> nn.ModuleList:
    return nn.ModuleList(make() for _ in range(count))
