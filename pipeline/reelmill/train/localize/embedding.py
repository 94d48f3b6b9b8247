"""The temporal convolutions that every localiser starts with."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from reelmill.train.data.steps import Steps
from reelmill.train.encoders.layers import TimeConv

RAW_WIDTH = 64
WIDE_WIDTH = 256
WIDE_DROPOUT = 0.5
WIDE_INITIAL_GAIN = 0.01


class Layers(NamedTuple):
    dilations: Sequence[int]
    # A branch leaves after each of these numbers of layers.
    branch_depths: Sequence[int]
    # For raw readings.
    dropout: float = 0.0


def layers_seeing(context_rows: Sequence[float]) -> Layers:
    """With a branch for each context. It sees at least three rows."""
    depths = sorted({max(1, round(math.log2(rows + 1)) - 1) for rows in context_rows})
    return Layers([2**layer for layer in range(depths[-1])], depths)


class Embedding(nn.Module):
    """(B, T, inputs) -> (B, T, width) for each branch."""

    def __init__(self, inputs: int, is_wide: bool, layers: Layers) -> None:
        super().__init__()
        self.width = WIDE_WIDTH if is_wide else RAW_WIDTH
        self.dropout = WIDE_DROPOUT if is_wide else layers.dropout
        self.branch_depths = layers.branch_depths
        self.project = nn.Linear(inputs, self.width)
        self.convs = nn.ModuleList(TimeConv(self.width, self.width, 3, dilation=each) for each in layers.dilations)
        norms = [nn.LayerNorm(self.width) for _ in layers.dilations]
        self.norms = nn.ModuleList(norms)
        if is_wide:
            # It starts as a classifier of single rows, which cannot memorise as much.
            for norm in norms:
                nn.init.constant_(norm.weight, WIDE_INITIAL_GAIN)

    def forward(self, stream: Steps) -> list[Steps]:
        stream = stream.holding(self.project(stream.values).relu())
        branches = []
        for depth, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True), 1):
            values = stream.values
            if self.training and self.dropout:
                # Dropping whole channels costs a fraction of dropping single values.
                values = values * nn.functional.dropout(torch.ones_like(values[:, :1]), self.dropout)
            stream = stream.holding(stream.values + norm(conv(values)).relu())
            if depth in self.branch_depths:
                branches.append(stream)
        return branches
