"""Trear's inter-frame transformers and mutual attention (Li et al., 2021)."""

import torch
from torch import nn

from reelmill.train.data.steps import Steps, any_of, on_one_timeline
from reelmill.train.encoders.sequences import HEADS, SelfAttention, ignored_steps
from reelmill.train.fusion.early import EarlyFusion, Merged, per_stream


class Trear(EarlyFusion):
    """Each stream attends to its own steps, and then to those of all the others. The results are added."""

    def __init__(self, streams: int, width: int) -> None:
        super().__init__()
        self.inter_frame = per_stream(streams, lambda: SelfAttention(width, adds_positions=True))
        self.mutual = per_stream(streams, lambda: nn.MultiheadAttention(width, HEADS, batch_first=True))
        self.norms = per_stream(streams, lambda: nn.LayerNorm(width))

    def forward(self, streams: list[Steps]) -> Merged:
        streams = [layer(stream) for layer, stream in zip(self.inter_frame, streams, strict=True)]
        results = []
        for own, attend, norm in zip(streams, self.mutual, self.norms, strict=True):
            others = [other for other in streams if other is not own]
            values = torch.cat([each.values for each in others], dim=1)
            mask = torch.cat([each.mask for each in others], dim=1)
            keys = Steps(values, mask, own.span)
            heard, _ = attend(own.values, keys.values, keys.values, ignored_steps(keys), need_weights=False)
            results.append(own.holding(norm(own.values + heard * keys.present[:, None, None])))
        aligned = on_one_timeline(results)
        return any_of(aligned, torch.stack([stream.values for stream in aligned]).sum(dim=0)), 0.0
