"""The default localiser: each class is detected on its own, against every row of the videos that lack it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from reelmill.train.data.steps import Steps
from reelmill.train.localize.localizer import Activations, Localizer, top_mean
from reelmill.train.localize.spec import LocalizerSpec

# A class starts out unlikely.
PRIOR_LOGIT = -3.0


class Auto(Localizer):
    def __init__(self, design: LocalizerSpec) -> None:
        super().__init__(design)
        self.heads = nn.ModuleList(nn.Linear(width, design.classes) for width in self.widths)

    def loss(self, streams: list[Steps], targets: Tensor) -> Tensor:
        """A stream beyond the inputs holds (B, T, classes) pseudo-labels, which replace the losses by row."""
        settings = self.design.settings.auto
        embedded = self.embed(streams)
        logits = [head(each.values).float() + PRIOR_LOGIT for head, each in zip(self.heads, embedded, strict=True)]
        consensus = torch.stack(logits).sigmoid().mean(dim=0).detach()
        complete = torch.stack([each.mask for each in embedded]).all(dim=0)[..., None]
        total = torch.zeros((), device=targets.device)
        for own, each in zip(logits, embedded, strict=True):
            top = top_mean(own, each.mask)
            if len(streams) > len(self.design.inputs):
                by_row = binary_cross_entropy_with_logits(own, streams[-1].values, reduction="none")
            else:
                # Background is whatever also occurs where the class does not. A faint pull on all other rows
                # then lifts an action's plain parts, which the highest rows alone would leave out.
                by_row = (
                    softplus(own) * (1 - targets[:, None]) * settings.suppression
                    + softplus(-own) * targets[:, None] * settings.coverage
                )
                by_row = (
                    by_row + settings.agreement * (own.sigmoid() - consensus).square() * complete * targets[:, None]
                )
            by_video = binary_cross_entropy_with_logits(top, targets, reduction="none") + each.holding(by_row).mean()
            total = total + (by_video.sum(dim=1) * each.present).mean()
        return total

    def activations(self, branch: int, embedded: Steps) -> Activations:
        logits = self.heads[branch](embedded.values) + PRIOR_LOGIT
        return Activations(logits.sigmoid(), top_mean(logits, embedded.mask, self.design.long_rows).sigmoid())
