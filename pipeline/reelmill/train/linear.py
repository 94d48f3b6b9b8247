"""Logistic regression and linear SVMs on the mean over time, with their strength chosen on held-out groups."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn

from reelmill.train.calibration import best_sharpness
from reelmill.train.inputs import Input
from reelmill.train.networks import Output
from reelmill.train.optimising import class_loss
from reelmill.train.preparing import Prepare
from reelmill.train.splits import Fold
from reelmill.train.steps import Steps

# scikit-learn's 1 / C, from strong to weak.
PENALTIES = (1e5, 1e4, 3e3, 1e3, 3e2, 1e2, 3e1, 1e1, 3.0, 1.0, 0.3, 0.1)
MAX_ITERATIONS = 100


class LinearClassifier(nn.Module):
    """On several streams, it is early fusion by concatenation. A missing stream counts as its mean."""

    def __init__(self, specs: tuple[Input, ...], classes: int) -> None:
        super().__init__()
        self.prepares = nn.ModuleList(Prepare(spec) for spec in specs)
        self.linear = nn.Linear(sum(spec.width for spec in specs), classes)

    def means(self, streams: list[Steps]) -> Tensor:
        return torch.cat(
            [prepare(stream).mean() for prepare, stream in zip(self.prepares, streams, strict=True)], dim=1
        )

    def forward(self, streams: list[Steps]) -> Output:
        return Output(self.linear(self.means(streams)), torch.stack([stream.present for stream in streams]).any(dim=0))


def fit_logistic(linear: nn.Linear, features: Tensor, targets: Tensor, penalty: float) -> None:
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
        loss = (
            class_loss(linear(features), targets).mean() + penalty / (2 * len(targets)) * linear.weight.square().sum()
        )
        loss.backward()
        return loss.detach()

    optimiser.step(objective)


@torch.no_grad()
def fit_svm(linear: nn.Linear, features: Tensor, targets: Tensor, penalty: float) -> None:
    """Each class against the rest."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    members = targets if targets.ndim == 2 else nn.functional.one_hot(targets, linear.out_features)
    for index, is_member in enumerate(members.T.cpu().numpy()):
        if is_member.min() == is_member.max():
            linear.weight[index], linear.bias[index] = 0, 2.0 * is_member[0] - 1
            continue
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(C=1 / penalty, intercept_scaling=10, max_iter=MAX_ITERATIONS, random_state=0)
            svm.fit(features.cpu().numpy(), is_member)
        linear.weight[index], linear.bias[index] = torch.tensor(svm.coef_[0]), float(svm.intercept_[0])


def fit_linear(
    linear: nn.Linear, encoder: str, features: Tensor, targets: Tensor, folds: list[Fold]
) -> tuple[Tensor, Tensor]:
    """Fit `linear` on the folds' training samples.

    Return (samples, classes) held-out logits, or NaN, and the held-out loss at each penalty that was tried.
    """
    fit_one = fit_svm if encoder == "svm" else fit_logistic
    models = [nn.Linear(linear.in_features, linear.out_features, device=features.device) for _ in folds]
    for parameter in (each for model in (linear, *models) for each in model.parameters()):
        nn.init.zeros_(parameter)
    held_out, trials = np.concatenate([held for _, held in folds]), []
    for penalty in PENALTIES:
        for model, (fit, _) in zip(models, folds, strict=True):
            fit_one(model, features[fit], targets[fit], penalty)
        logits = torch.cat([model(features[held]) for model, (_, held) in zip(models, folds, strict=True)]).detach()
        # An SVM's margins are not log odds until they are scaled, as by Platt's method.
        sharpness = best_sharpness(logits.cpu().numpy(), targets[held_out].cpu().numpy()) if encoder == "svm" else 1.0
        trials.append((class_loss(sharpness * logits, targets[held_out]).mean().item(), penalty, sharpness, logits))
        if len(trials) > 3 and trials[-1][0] > trials[-2][0] > trials[-3][0]:
            break
    _, penalty, sharpness, logits = min(trials, key=lambda trial: trial[0])
    seen = np.unique(np.concatenate([fit for fit, _ in folds]))
    fit_one(linear, features[seen], targets[seen], penalty)
    for parameter in linear.parameters():
        parameter.data *= sharpness
    held_logits = torch.full((len(targets), linear.out_features), torch.nan, device=logits.device)
    held_logits[held_out] = sharpness * logits
    return held_logits.cpu(), torch.tensor([loss for loss, *_ in trials])
