"""Logistic regression and linear SVMs on a summary over time, with their strength chosen on held-out groups."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reelmill.train.classify.calibration import best_sharpness
from reelmill.train.classify.losses import class_loss
from reelmill.train.classify.networks import Output
from reelmill.train.data.folds import Fold
from reelmill.train.data.inputs import MIN_SEQUENCE_ROWS, Input
from reelmill.train.data.preparing import Prepare
from reelmill.train.data.steps import Steps
from reelmill.train.encoders.layers import zeroed

# scikit-learn's 1 / C, from strong to weak.
PENALTIES = (1e5, 1e4, 3e3, 1e3, 3e2, 1e2, 3e1, 1e1, 3.0, 1.0, 0.3, 0.1)
MAX_ITERATIONS = 100
# The mean cannot tell sitting down from standing up. So many slow cosines over time can.
TRENDS = 4
# A feature varies less within a sample than between samples, so trends get a gain: the one that does best.
TREND_GAINS = (0.0, 3.0)


def _terms(spec: Input) -> int:
    return 1 + TRENDS * (spec.steps >= MIN_SEQUENCE_ROWS)


def summary(stream: Steps, terms: int) -> Tensor:
    """(B, T, D) -> (B, terms * D): the mean over time, and then the first cosine components of what it leaves."""
    mean = stream.mean()
    steps = stream.mask.shape[1]
    times = (torch.arange(steps, device=mean.device) + 0.5) / steps
    cosines = (torch.pi * torch.arange(1, terms, device=mean.device)[:, None] * times).cos()
    trends = cosines @ stream.holding(stream.values - mean[:, None]).values / steps
    return torch.cat([mean, trends.flatten(1)], dim=1)


class LinearClassifier(nn.Module):
    """On several streams, it is early fusion by concatenation. A missing stream counts as its mean."""

    def __init__(self, specs: tuple[Input, ...], classes: int) -> None:
        super().__init__()
        self.prepares = nn.ModuleList(Prepare(spec) for spec in specs)
        self._specs = specs
        self.linear = nn.Linear(sum(_terms(spec) * spec.width for spec in specs), classes)

    def summaries(self, streams: list[Steps]) -> Tensor:
        parts = zip(self.prepares, streams, self._specs, strict=True)
        return torch.cat([summary(prepare(stream), _terms(spec)) for prepare, stream, spec in parts], dim=1)

    def gains(self) -> Tensor:
        """(choices, features): the ways to weigh trends against means."""
        is_mean = torch.cat([torch.arange(_terms(spec) * spec.width) < spec.width for spec in self._specs])
        return torch.stack([torch.where(is_mean, 1, gain) for gain in TREND_GAINS]).unique(dim=0).to(self.linear.weight)

    def forward(self, streams: list[Steps]) -> Output:
        present = torch.stack([stream.present for stream in streams]).any(dim=0)
        return Output(self.linear(self.summaries(streams)), present)


class Samples(NamedTuple):
    """(N, D) features, their targets, and (N,) weights with a mean of about 1."""

    features: Tensor
    targets: Tensor
    weights: Tensor

    def some(self, indices: np.ndarray) -> "Samples":
        return Samples(*(column[indices] for column in self))

    def loss(self, logits: Tensor) -> Tensor:
        return (self.weights * class_loss(logits, self.targets)).mean()


def fit_logistic(linear: nn.Linear, samples: Samples, penalty: float) -> None:
    """Go on from the present weights."""
    optimiser = torch.optim.LBFGS(
        linear.parameters(),
        max_iter=MAX_ITERATIONS,
        history_size=10,
        tolerance_grad=1e-4,
        line_search_fn="strong_wolfe",
    )

    def objective() -> Tensor:
        optimiser.zero_grad()
        shrinkage = penalty / (2 * len(samples.targets)) * linear.weight.square().sum()
        loss = samples.loss(linear(samples.features)) + shrinkage
        loss.backward()
        return loss.detach()

    optimiser.step(objective)


@torch.no_grad()
def fit_svm(linear: nn.Linear, samples: Samples, penalty: float) -> None:
    """Each class against the rest."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    features, targets, weights = samples
    members = targets if targets.ndim == 2 else nn.functional.one_hot(targets, linear.out_features)
    for index, is_member in enumerate(members.T.cpu().numpy()):
        if is_member.min() == is_member.max():
            linear.weight[index] = 0
            linear.bias[index] = 2.0 * is_member[0] - 1
            continue
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(C=1 / penalty, intercept_scaling=10, max_iter=MAX_ITERATIONS, random_state=0)
            svm.fit(features.cpu().numpy(), is_member, weights.cpu().numpy())
        linear.weight[index] = torch.tensor(svm.coef_[0])
        linear.bias[index] = float(svm.intercept_[0])


class Trial(NamedTuple):
    loss: float
    penalty: float
    # An SVM's margins are not log odds until they are scaled, as by Platt's method.
    sharpness: float
    # Of the held-out samples, fold after fold.
    logits: Tensor


FITTERS = {"linear": fit_logistic, "svm": fit_svm}


def _try_penalties(encoder: str, classes: int, samples: Samples, folds: list[Fold]) -> list[Trial]:
    """Until the held-out loss rises."""
    features = samples.features
    models = [zeroed(nn.Linear(features.shape[1], classes, device=features.device)) for _ in folds]
    held_out = samples.some(np.concatenate([held for _, held in folds]))
    trials = []
    for penalty in PENALTIES:
        for model, (fit, _) in zip(models, folds, strict=True):
            FITTERS[encoder](model, samples.some(fit), penalty)
        logits = torch.cat([model(features[held]) for model, (_, held) in zip(models, folds, strict=True)]).detach()
        sharpness = best_sharpness(logits.cpu().numpy(), held_out.targets.cpu().numpy()) if encoder == "svm" else 1.0
        trials.append(Trial(held_out.loss(sharpness * logits).item(), penalty, sharpness, logits))
        if len(trials) > 3 and trials[-1].loss > trials[-2].loss > trials[-3].loss:
            break
    return trials


def fit_linear(network: LinearClassifier, encoder: str, samples: Samples, folds: list[Fold]) -> tuple[Tensor, Tensor]:
    """Fit `network` on the folds' training samples, from all samples' summaries.

    Return (samples, classes) held-out logits, or NaN, and the held-out loss at each penalty that was tried.
    """
    linear = zeroed(network.linear)
    searches = []
    for gain in network.gains():
        scaled = samples._replace(features=(gain * samples.features)[:, gain > 0])
        searches.append((gain, _try_penalties(encoder, linear.out_features, scaled, folds)))
    gain, trials = min(searches, key=lambda search: min(trial.loss for trial in search[1]))
    best = min(trials, key=lambda trial: trial.loss)
    seen = np.unique(np.concatenate([fit for fit, _ in folds]))
    FITTERS[encoder](linear, samples._replace(features=gain * samples.features).some(seen), best.penalty)
    linear.weight.data *= best.sharpness * gain
    linear.bias.data *= best.sharpness
    held_logits = torch.full((len(samples.targets), linear.out_features), torch.nan)
    held_logits[np.concatenate([held for _, held in folds])] = best.sharpness * best.logits.cpu()
    return held_logits, torch.tensor([trial.loss for trial in trials])
