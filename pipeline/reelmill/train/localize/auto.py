"""The default first round: every row is one of the classes that the labels allow there, or the background."""

import torch
from torch import Tensor, nn

from reelmill.train.data.steps import Steps
from reelmill.train.localize.contests import PRIOR_LOGIT, by_class, log_probabilities
from reelmill.train.localize.localizer import Activations, Localizer, mean_of_branches, top_mean
from reelmill.train.localize.spec import LocalizerSpec
from reelmill.train.localize.weak_losses import evidence_loss, stray_loss

# The weight of the branches' dissent, at an `agreement` of 1.
AGREEMENT_SCALE = 6.0


class Auto(Localizer):
    def __init__(self, design: LocalizerSpec) -> None:
        super().__init__(design)
        self.has_background = design.classes_compete
        self.heads = nn.ModuleList(nn.Linear(width, design.classes) for width in self.widths)

    def loss(self, streams: list[Steps], targets: Tensor) -> Tensor:
        design = self.design
        settings = design.settings.auto
        embedded = self.embed(streams)
        by_branch = []
        for head, each in zip(self.heads, embedded, strict=True):
            by_branch.append(log_probabilities(head(each.values), design.classes_compete))
        consensus = mean_of_branches([contests.detach().exp() for contests in by_branch], embedded)
        allowed = self.allowed(streams, targets)
        total = torch.zeros((), device=targets.device)
        for contests, each in zip(by_branch, embedded, strict=True):
            strays = stray_loss(contests, each, allowed, self)
            dissent = each.holding((contests.exp() - consensus).square().flatten(2)).mean().sum(dim=1).mean()
            total = total + settings.suppression * strays + AGREEMENT_SCALE * settings.agreement * dissent
            total = total + self.evidence(by_class(contests), each, streams, targets)
        return total

    def allowed(self, streams: list[Steps], targets: Tensor) -> Tensor:
        """(B, 1 or T, classes): 1 for the classes that a row may be."""
        return targets[:, None]

    def evidence(self, log_rows: Tensor, embedded: Steps, streams: list[Steps], targets: Tensor) -> Tensor:
        """The loss for (B, T, classes) log probabilities that miss what the labels say is there."""
        return evidence_loss(log_rows.exp(), embedded, targets, self.has_background)

    def activations(self, branch: int, embedded: Steps) -> Activations:
        logits = self.heads[branch](embedded.values)
        rows = by_class(log_probabilities(logits, self.design.classes_compete)).exp()
        if self.design.classes_compete:
            return Activations(rows, top_mean(rows, embedded.mask, self.design.long_rows))
        return Activations(rows, top_mean(logits + PRIOR_LOGIT, embedded.mask, self.design.long_rows).sigmoid())
