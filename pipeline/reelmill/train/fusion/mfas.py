"""Multimodal fusion architecture search (Pérez-Rúa et al., 2019).

An architecture is up to four layers. A layer names one tap of each stream, and then its activation.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

import torch
from torch import Tensor, nn

from reelmill.train.data.steps import Steps
from reelmill.train.fusion.early import EarlyFusion, Loss, Merged

TAPS = MAX_DEPTH = 4
ACTIVATIONS = (torch.relu, torch.sigmoid)
PASSES = 3
KEPT = 15
MAX_CHOICES = 32
TRIAL_WIDTH = 16
TRIAL_EPOCHS = 3
TRIAL_BATCHES = 8
SURROGATE_WIDTH = 100
SURROGATE_EPOCHS = 50

Architecture = tuple[tuple[int, ...], ...]


def _means(taps: list[list[Steps]]) -> Tensor:
    """(B, streams, taps, width)."""
    return torch.stack([torch.stack([stream.mean() for stream in level], dim=1) for level in taps], dim=2)


class Layers(nn.Module):
    def __init__(self, streams: int, tap_width: int, width: int, depth: int) -> None:
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(streams * tap_width + (width if n else 0), width) for n in range(depth))

    def forward(self, means: Tensor, architecture: Architecture) -> Tensor:
        hidden: list[Tensor] = []
        for linear, (*taps, activation) in zip(self.linears, architecture, strict=False):
            inputs = torch.cat([*(means[:, stream, tap] for stream, tap in enumerate(taps)), *hidden], dim=1)
            hidden = [ACTIVATIONS[activation](linear(inputs))]
        return hidden[0]


class Surrogate(nn.Module):
    """Predicts an architecture's accuracy, so that only a few need training."""

    def __init__(self, streams: int) -> None:
        super().__init__()
        self.embed = nn.Linear(streams + 1, SURROGATE_WIDTH)
        self.lstm = nn.LSTM(SURROGATE_WIDTH, SURROGATE_WIDTH, batch_first=True)
        self.out = nn.Linear(SURROGATE_WIDTH, 1)

    def forward(self, architectures: list[Architecture]) -> Tensor:
        layers = nn.utils.rnn.pad_sequence([torch.tensor(each).float() for each in architectures], batch_first=True)
        states = self.lstm(self.embed(layers).sigmoid())[0]
        return self.out(states[range(len(layers)), [len(each) - 1 for each in architectures]]).sigmoid()[:, 0]


def search_architectures(streams: int, accuracy_of: Callable[[Architecture], float]) -> dict[Architecture, float]:
    """Three passes over the depths. Each step varies one layer, and trains a sample of what the surrogate likes."""
    choices = list(product(*[range(TAPS)] * streams, range(len(ACTIVATIONS))))
    surrogate = Surrogate(streams)
    optimiser = torch.optim.Adam(surrogate.parameters(), 1e-3)
    kept: list[Architecture] = [()]
    tried: dict[Architecture, float] = {}
    for step in range(PASSES * MAX_DEPTH):
        depth = step % MAX_DEPTH
        offered = [choices[i] for i in torch.randperm(len(choices))[:MAX_CHOICES]]
        candidates = list(
            dict.fromkeys((*each[:depth], layer, *each[depth + 1 :]) for each in kept for layer in offered)
        )
        if step == 0:
            tried = {each: accuracy_of(each) for each in candidates}
        scores = surrogate(candidates).detach() if step else torch.tensor(list(tried.values()))
        temperature = 0.2 + 9.8 * math.exp(-((step + 1) ** 2) / 16)
        kept = [candidates[i] for i in torch.multinomial((scores + 1e-3) ** (1 / temperature), min(KEPT, len(scores)))]
        tried |= {each: accuracy_of(each) for each in kept if each not in tried}
        for _ in range(SURROGATE_EPOCHS):
            optimiser.zero_grad()
            nn.functional.mse_loss(surrogate(list(tried)), torch.tensor(list(tried.values()))).backward()
            optimiser.step()
    return tried


class Mfas(EarlyFusion):
    adds_stream_logits = True
    # (MAX_DEPTH, streams + 1). Unused layers are -1.
    architecture: Tensor

    def __init__(self, streams: int, width: int) -> None:
        super().__init__()
        self.layers = Layers(streams, width, width, MAX_DEPTH)
        self.register_buffer("architecture", torch.full((MAX_DEPTH, streams + 1), -1))
        self.architecture[0] = torch.tensor([TAPS - 1] * streams + [0])

    def merge(self, taps: list[list[Steps]]) -> Merged:
        return self(taps)

    def forward(self, taps: list[list[Steps]]) -> Merged:
        hidden = self.layers(_means(taps), [layer for layer in self.architecture.tolist() if layer[0] >= 0])
        present = torch.stack([stream.present for stream in taps[-1]]).any(dim=0)
        return Steps(hidden[:, None], present[:, None], taps[-1][0].span), 0.0

    def search(
        self, taps: Iterator[list[list[Steps]]], targets: Tensor, held_out: Tensor, classes: int, loss: Loss
    ) -> None:
        with torch.no_grad():
            means = torch.cat([_means(batch) for batch in taps])
        means = (means - means.mean(dim=0)) / (means.std(dim=0) + 1e-3)
        _, streams, _, width = means.shape
        fit = (~held_out).nonzero()[:, 0]

        def accuracy_of(architecture: Architecture) -> float:
            layers = Layers(streams, width, TRIAL_WIDTH, len(architecture)).to(means.device)
            head = nn.Linear(TRIAL_WIDTH, classes).to(means.device)
            optimiser = torch.optim.Adam([*layers.parameters(), *head.parameters()], 1e-2, fused=True)
            for _ in range(TRIAL_EPOCHS):
                for batch in fit[torch.randperm(len(fit))].chunk(TRIAL_BATCHES):
                    optimiser.zero_grad()
                    loss(head(layers(means[batch], architecture)), targets[batch]).mean().backward()
                    optimiser.step()
            guesses = head(layers(means[held_out], architecture)).argmax(dim=1, keepdim=True)
            truth = targets[held_out]
            return float((truth.gather(1, guesses) if truth.ndim == 2 else guesses[:, 0] == truth).float().mean())

        tried = search_architectures(streams, accuracy_of)
        best = max(tried, key=tried.__getitem__)
        self.architecture[: len(best)] = torch.tensor(best)
