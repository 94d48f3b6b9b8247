"""RGBPose-Conv3D's two-way lateral connections (Duan et al., 2022)."""

import torch
from torch import nn

from reelmill.train.data.steps import Steps
from reelmill.train.encoders.layers import ChannelNorm, TimeConv, zeroed
from reelmill.train.fusion.early import EarlyFusion, per_stream

LEVELS = (1, 2)
KERNEL = 7


class Lateral(EarlyFusion):
    """Twice, each stream gains a quarter as many channels from the others, by a temporal convolution."""

    merges = False

    def __init__(self, streams: int, width: int) -> None:
        super().__init__()

        def link() -> nn.Module:
            conv = TimeConv((streams - 1) * width, width // 4, KERNEL)
            # This equals concatenating the new channels and projecting back, from an identity start.
            return nn.Sequential(conv, ChannelNorm(width // 4), nn.ReLU(), zeroed(nn.Linear(width // 4, width)))

        self.links = nn.ModuleList(per_stream(streams, link) for _ in LEVELS)

    def exchange(self, streams: list[Steps], level: int) -> list[Steps]:
        return self(streams, LEVELS.index(level)) if level in LEVELS else streams

    def forward(self, streams: list[Steps], exchange: int = 0) -> list[Steps]:
        results = []
        for own, link in zip(streams, self.links[exchange].children(), strict=True):
            others = torch.cat([other.onto(own).values for other in streams if other is not own], dim=2)
            results.append(own.holding(own.values + link(others)))
        return results
