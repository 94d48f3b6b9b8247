"""The top-k multiple-instance baseline."""

import torch
from torch import Tensor, nn

from reelmill.train.data.steps import Steps
from reelmill.train.localize.localizer import Activations, Localizer, shared_out, top_mean
from reelmill.train.localize.spec import LocalizerSpec


class Mil(Localizer):
    def __init__(self, design: LocalizerSpec) -> None:
        super().__init__(design)
        # Under a softmax, videos without any action need a class of their own.
        self.has_background = design.has_background_videos
        outputs = design.classes + self.has_background
        self.heads = nn.ModuleList(nn.Linear(width, outputs) for width in self.widths)

    def loss(self, streams: list[Steps], targets: Tensor) -> Tensor:
        """`targets` are (B, classes) zeros and ones."""
        wanted = shared_out(targets, self.has_background)
        losses = []
        for head, embedded in zip(self.heads, self.embed(streams), strict=True):
            video_logits = top_mean(head(embedded.values), embedded.mask)
            losses.append(nn.functional.cross_entropy(video_logits, wanted))
        return torch.stack(losses).sum()

    def activations(self, branch: int, embedded: Steps) -> Activations:
        """(B, T, classes) and (B, classes), from (B, T, width) values with a (B, T) mask."""
        logits = self.heads[branch](embedded.values)
        # `long_rows` stops a video that is longer than those in training from averaging more rows.
        video_logits = top_mean(logits, embedded.mask, self.design.long_rows)
        classes = self.design.classes
        return Activations(logits.softmax(dim=2)[..., :classes], video_logits.softmax(dim=1)[:, :classes])
