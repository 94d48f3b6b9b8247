"""Adding and concatenating streams, step by step."""

import torch
from torch import nn

from reelmill.train.data.steps import Steps, any_of, on_one_timeline
from reelmill.train.fusion.early import EarlyFusion, Merged, per_stream


class Add(EarlyFusion):
    def __init__(self, streams: int, width: int) -> None:
        super().__init__()
        self.embed = per_stream(streams, lambda: nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width)))

    def forward(self, streams: list[Steps]) -> Merged:
        aligned = on_one_timeline(
            [each.holding(embed(each.values)) for embed, each in zip(self.embed, streams, strict=True)]
        )
        return any_of(aligned, torch.stack([stream.values for stream in aligned]).sum(dim=0)), 0.0


class Concat(EarlyFusion):
    def __init__(self, streams: int, width: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(streams * width, width), nn.LayerNorm(width), nn.ReLU())

    def forward(self, streams: list[Steps]) -> Merged:
        aligned = on_one_timeline(streams)
        return any_of(aligned, self.mix(torch.cat([stream.values for stream in aligned], dim=2))), 0.0
