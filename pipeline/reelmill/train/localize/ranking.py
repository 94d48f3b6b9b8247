"""The small network that orders a detector's candidates, by how much it expects each to overlap a true segment."""

import torch
from torch import Tensor, nn

from reelmill.train.localize.candidates import TRAITS
from reelmill.train.localize.proposals import UPSAMPLING

WIDTH = 64
# Of the log of a length. A class with one training segment, or with equal ones, is not that sure of its length.
MIN_LENGTH_SPREAD = 0.3
MAX_LENGTH_DEVIATION = 4.0


class Ranker(nn.Module):
    # (classes,), of the log of a segment's rows.
    length_means: Tensor
    length_spreads: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(TRAITS, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1)
        )
        self.register_buffer("length_means", torch.zeros(classes))
        self.register_buffer("length_spreads", torch.ones(classes))

    def begin(self, segments: Tensor) -> None:
        """With all (segments, 3) of the training videos."""
        log_lengths = (segments[:, 2] - segments[:, 1]).clamp(min=1 / UPSAMPLING).log()
        for label in segments[:, 0].unique().long():
            own = log_lengths[segments[:, 0] == label]
            self.length_means[label] = own.mean()
            self.length_spreads[label] = own.std(correction=0).clamp(min=MIN_LENGTH_SPREAD)

    def forward(self, traits: Tensor, labels: Tensor) -> Tensor:
        """(candidates, TRAITS) and (candidates,) classes -> (candidates,) logits."""
        deviation = (traits[:, 0] - self.length_means[labels]) / self.length_spreads[labels]
        deviation = (deviation / MAX_LENGTH_DEVIATION).tanh()
        return self.layers(torch.cat([deviation[:, None], traits[:, 1:]], dim=1))[:, 0].float()
