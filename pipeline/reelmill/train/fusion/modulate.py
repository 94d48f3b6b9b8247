"""Two-in-one motion modulation (Zhao and Snoek, 2019)."""

import torch
from torch import nn

from reelmill.train.data.steps import Steps
from reelmill.train.encoders.layers import zeroed
from reelmill.train.fusion.early import EarlyFusion, Merged


class Modulate(EarlyFusion):
    """The other streams set a scale and a shift for the main one: F * (1 + scale) + shift."""

    def __init__(self, streams: int, width: int) -> None:
        super().__init__()
        self.condition = nn.Sequential(
            nn.Linear(3 * width * (streams - 1), width), nn.LayerNorm(width), nn.LeakyReLU(0.1)
        )
        self.scale = zeroed(nn.Linear(width, width))
        self.shift = zeroed(nn.Linear(width, width))

    def forward(self, streams: list[Steps]) -> Merged:
        main, *guides = streams
        # A guide speaks by what it shows at that moment and by its summary, for it may cover other times.
        summaries = [guide.pooled()[:, None].expand(-1, main.mask.shape[1], -1) for guide in guides]
        condition = self.condition(torch.cat([*(guide.onto(main).values for guide in guides), *summaries], dim=2))
        return main.holding(main.values * (1 + self.scale(condition)) + self.shift(condition)), 0.0
