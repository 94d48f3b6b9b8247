"""The multimodal transfer module (Joze et al., 2020)."""

import torch
from torch import nn

from reelmill.train.data.steps import Steps
from reelmill.train.encoders.layers import zeroed
from reelmill.train.fusion.early import EarlyFusion

LEVELS = (1, 2, 3)


class Mmtm(EarlyFusion):
    """Three times, the streams' means together set a gate between 0 and 2 for every channel of each."""

    merges = False

    def __init__(self, streams: int, width: int) -> None:
        super().__init__()
        joint = streams * width
        self.excite = nn.ModuleList(
            nn.Sequential(nn.Linear(joint, joint // 4), nn.ReLU(), zeroed(nn.Linear(joint // 4, joint))) for _ in LEVELS
        )

    def exchange(self, streams: list[Steps], level: int) -> list[Steps]:
        return self(streams, LEVELS.index(level)) if level in LEVELS else streams

    def forward(self, streams: list[Steps], exchange: int = 0) -> list[Steps]:
        gates = 2 * self.excite[exchange](torch.cat([stream.mean() for stream in streams], dim=1)).sigmoid()
        pairs = zip(streams, gates[:, None].chunk(len(streams), dim=2), strict=True)
        return [stream._replace(values=stream.values * gate) for stream, gate in pairs]
