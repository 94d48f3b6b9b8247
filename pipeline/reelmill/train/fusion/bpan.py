"""BPAN on scores (Xu et al., 2021): bilinear pooling drives attention over each stream's classes."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from reelmill.train.fusion.remembering import remembered
from reelmill.train.fusion.rules import HeldOut, log_scores

HIDDEN = 256
# More classes than this are projected before their outer product.
MAX_POOLED_WIDTH = 32
STEPS = 200
BATCH = 256
CHECK_EVERY = 5


class Bpan(nn.Module):
    """It starts as the product rule. With more than two streams, it pools every pair."""

    def __init__(self, streams: int, classes: int) -> None:
        super().__init__()
        width = min(classes, MAX_POOLED_WIDTH)
        self.project = nn.Identity() if width == classes else nn.Linear(classes, width, bias=False)
        self.hidden = nn.Linear(streams * (streams - 1) // 2 * width**2, HIDDEN)
        self.attend = nn.Linear(HIDDEN, streams * classes)
        nn.init.zeros_(self.attend.weight)
        nn.init.zeros_(self.attend.bias)

    def forward(self, logits: Tensor) -> Tensor:
        """(streams, B, classes) -> the same, rescaled. Their sum is the fused logits."""
        pairs = combinations(self.project(logits), 2)
        pooled = torch.cat([(first[:, :, None] * second[:, None]).flatten(1) for first, second in pairs], dim=1)
        pooled = normalize(pooled.sign() * ((pooled.abs() + 1e-8).sqrt() - 1e-4), dim=1)
        attention = 2 * self.attend(self.hidden(pooled).relu()).sigmoid()
        return logits * attention.view(len(pooled), len(logits), -1).transpose(0, 1)


def _logits(scores: np.ndarray) -> Tensor:
    logs = torch.tensor(log_scores(scores), dtype=torch.float32)
    return logs - logs.mean(dim=2, keepdim=True)


@remembered
def _fitted(held_out: HeldOut) -> Bpan:
    """A quarter of the held-out samples says when to stop, which may be before the first step."""
    logits = _logits(held_out.scores)
    targets = torch.as_tensor(held_out.targets)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(held_out.seed)
        model = Bpan(len(logits), logits.shape[2])
        order = torch.randperm(len(targets))
        check = order[: len(order) // 4 + 1]
        fit = order[len(order) // 4 :]
        optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
        best_loss = np.inf
        for step in range(STEPS):
            if (
                step % CHECK_EVERY == 0
                and (checked := cross_entropy(model(logits[:, check]).sum(0), targets[check])) < best_loss
            ):
                best_loss = checked.item()
                best = {name: tensor.clone() for name, tensor in model.state_dict().items()}
            batch = fit[torch.randperm(len(fit))[:BATCH]]
            rescaled = model(logits[:, batch])
            optimiser.zero_grad()
            torch.stack(
                [cross_entropy(each, targets[batch]) for each in (rescaled.sum(dim=0), *rescaled)]
            ).sum().backward()
            optimiser.step()
    model.load_state_dict(best)
    return model


def bpan(scores: np.ndarray, held_out: HeldOut) -> np.ndarray:
    model = _fitted(held_out)
    with torch.no_grad():
        return torch.cat(
            [model(part).sum(dim=0).softmax(dim=1) for part in _logits(scores).split(BATCH, dim=1)]
        ).numpy()
