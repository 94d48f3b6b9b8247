"""IntegralAction's pose-driven gate (Moon et al., 2021)."""

import torch
from torch import nn

from reelmill.train.data.steps import Steps, any_of, on_one_timeline
from reelmill.train.fusion.early import EarlyFusion, Merged, per_stream

PULL_TOWARDS_GUIDES = 0.1
# The paper's pull never ends, and shuts the main stream out. That suits only a guide that is the stronger stream.
ENOUGH_FOR_GUIDES = 0.5


class Gate(EarlyFusion):
    """For each step and channel, the guides decide how much to take from each stream."""

    def __init__(self, streams: int, width: int) -> None:
        super().__init__()
        self.align = per_stream(streams, lambda: nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.LayerNorm(width)))
        self.gate = nn.Linear((streams - 1) * width, streams * width)

    def forward(self, streams: list[Steps]) -> Merged:
        aligned = on_one_timeline(streams)
        features = torch.stack([align(stream.values) for align, stream in zip(self.align, aligned, strict=True)], dim=2)
        logits = self.gate(torch.cat([guide.values for guide in aligned[1:]], dim=2)).view_as(features)
        masks = torch.stack([stream.mask for stream in aligned], dim=2)
        # For two streams, this softmax is the paper's sigmoid gate.
        shares = logits.masked_fill(~masks[..., None], -1e4).softmax(dim=2)
        contested = masks[..., 0] & masks[..., 1:].any(dim=2)
        pull = -(1 - shares[:, :, 0]).float().mean(dim=2).clamp(1e-6, ENOUGH_FOR_GUIDES).log() * contested
        return any_of(
            aligned, (shares * features).sum(dim=2)
        ), PULL_TOWARDS_GUIDES * pull.sum() / contested.sum().clamp(min=1)
