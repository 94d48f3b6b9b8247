"""The video-pose network's attention (Das et al., 2020)."""

import torch
from torch import nn
from torch.nn.functional import normalize

from reelmill.train.data.steps import Steps
from reelmill.train.encoders.layers import zeroed
from reelmill.train.fusion.early import EarlyFusion, Merged

EMBEDDING_WEIGHT = 0.1


class Vpn(EarlyFusion):
    """The guides tell the main stream when and where to look. Channels stand in for the spatial grid."""

    def __init__(self, streams: int, width: int) -> None:
        super().__init__()
        guides = (streams - 1) * width
        self.where = nn.Sequential(nn.Linear(2 * guides, 2 * width), nn.Tanh(), zeroed(nn.Linear(2 * width, width)))
        self.when = nn.Sequential(nn.Linear(guides, width), nn.Tanh(), zeroed(nn.Linear(width, 1)))
        self.embed_main = nn.Linear(width, width)
        self.embed_attention = nn.Linear(width, width)

    def forward(self, streams: list[Steps]) -> Merged:
        main, *guides = streams
        where = self.where(torch.cat([guide.pooled() for guide in guides], dim=1)).sigmoid()
        when = self.when(torch.cat([guide.onto(main).values for guide in guides], dim=2))
        # Scaled to average one, so that attention is as strong for any number of steps.
        when = when.masked_fill(~main.mask[..., None], -1e4).softmax(dim=1) * main.mask.sum(dim=1)[:, None, None]
        gap = (normalize(self.embed_main(main.mean())) - normalize(self.embed_attention(where))).square().sum(dim=1)
        return main.holding(main.values * (1 + when) * where[:, None]), EMBEDDING_WEIGHT * (gap * main.present).mean()
