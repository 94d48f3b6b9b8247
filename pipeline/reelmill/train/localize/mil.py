"""The top-k multiple-instance baseline."""

import torch
from torch import Tensor, nn

from reelmill.train.data.steps import Steps
from reelmill.train.localize.localizer import Activations, Localizer, shared_out, top_mean
from reelmill.train.localize.spec import LocalizerSpec


class Mil(Localizer):
    def __init__(self, design: LocalizerSpec) -> None:
        super().__init__(design)
        self.heads = nn.ModuleList(
            nn.Linear(width, design.classes + design.has_background_videos) for width in self.widths
        )

    def loss(self, streams: list[Steps], targets: Tensor) -> Tensor:
        wanted = shared_out(targets, self.design.has_background_videos)
        pooled = []
        for head, each in zip(self.heads, self.embed(streams), strict=True):
            pooled.append(top_mean(head(each.values), each.mask))
        return torch.stack([nn.functional.cross_entropy(logits, wanted) for logits in pooled]).sum()

    def activations(self, branch: int, embedded: Steps) -> Activations:
        logits = self.heads[branch](embedded.values)
        classes = self.design.classes
        return Activations(
            logits.softmax(dim=2)[..., :classes],
            top_mean(logits, embedded.mask, self.design.long_rows).softmax(dim=1)[:, :classes],
        )
