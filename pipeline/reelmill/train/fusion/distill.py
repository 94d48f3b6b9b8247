"""Distillation: MARS (Crasto et al., 2019) from one teacher, or from several."""

import torch
from torch import nn

from reelmill.train.classify.networks import Output, StreamNetwork
from reelmill.train.data.steps import Steps
from reelmill.train.fusion.early import per_stream

FEATURE_WEIGHT = 1.0
LOGIT_WEIGHT = 0.2


class Distillation(nn.Module):
    """Trains a student on the first stream to match frozen teachers on the others. Only the student is kept."""

    def __init__(self, student: StreamNetwork, teachers: list[StreamNetwork]) -> None:
        super().__init__()
        self.student = student
        # A plain list keeps them out of training, and out of checkpoints.
        self._teachers = [teacher.eval() for teacher in teachers]
        # Networks that were trained apart do not share their channels' meanings.
        self.adapters = per_stream(len(teachers), lambda: nn.Linear(2 * student.channels, 2 * student.channels))

    def forward(self, streams: list[Steps]) -> Output:
        output: Output = self.student(streams[:1])
        penalties = []
        for teacher, adapt, stream in zip(self._teachers, self.adapters, streams[1:], strict=True):
            with torch.no_grad():
                taught = teacher([stream])
            features = (adapt(output.pooled) - taught.pooled).square().mean(dim=1) / taught.pooled.float().var().clamp(
                min=1e-6
            )
            logits = (output.logits - taught.logits).var(dim=1)
            penalties.append(
                ((FEATURE_WEIGHT * features + LOGIT_WEIGHT * logits) * (output.present & taught.present)).mean()
            )
        return output._replace(penalty=torch.stack(penalties).mean())
