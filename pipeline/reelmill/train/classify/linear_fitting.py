"""Logistic regression and linear SVMs, with their scaling and strength chosen on held-out groups."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reelmill.train.classify.calibration import best_sharpness
from reelmill.train.classify.linear import LinearClassifier
from reelmill.train.classify.losses import class_loss
from reelmill.train.curves import CurveFile
from reelmill.train.data.folds import Fold

# scikit-learn's 1 / C, from strong to weak.
PENALTIES = (1e5, 1e4, 3e3, 1e3, 3e2, 1e2, 3e1, 1e1, 3.0, 1.0, 0.3, 0.1)
MAX_ITERATIONS = 100
# A feature varies less within a sample than between samples, so trends get a gain.
TREND_GAIN = 3.0


class Problems(NamedTuple):
    """(N, D) features and their targets, with (problems, N) weights. A sample of weight 0 takes no part."""

    features: Tensor
    targets: Tensor
    weights: Tensor


class Solutions(NamedTuple):
    # (problems, classes, D) and (problems, classes).
    weight: Tensor
    bias: Tensor

    @classmethod
    def zeros(cls, problems: Problems, classes: int) -> "Solutions":
        weight = problems.features.new_zeros(len(problems.weights), classes, problems.features.shape[1])
        return cls(weight, weight.new_zeros(weight.shape[:2]))

    def logits(self, features: Tensor) -> Tensor:
        """(problems, classes, N). Torch's softmax is several times as fast with the samples last."""
        return self.weight @ features.T + self.bias[..., None]


def _members(targets: Tensor, classes: int) -> Tensor:
    """(classes, N) zeros and ones."""
    return (targets if targets.ndim == 2 else nn.functional.one_hot(targets, classes)).T.contiguous()


@torch.no_grad()
def fit_logistic(solutions: Solutions, problems: Problems, penalty: float) -> None:
    """Go on from the present solutions. All are one search, since a small problem costs little but the steps."""
    features, targets, weights = problems
    weight, bias = solutions
    members = _members(targets, bias.shape[1]).to(features)
    sizes = (weights > 0).sum(dim=1)[:, None, None]
    shares = weights[:, None] / sizes
    optimiser = torch.optim.LBFGS(
        list(solutions), max_iter=MAX_ITERATIONS, history_size=10, tolerance_grad=1e-4, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        logits = solutions.logits(features)
        if targets.ndim == 1:
            logs = logits.log_softmax(dim=1)
            losses = -members * logs
            errors = shares * (logs.exp() - members)
        else:
            losses = nn.functional.softplus(logits) - members * logits
            errors = shares * (logits.sigmoid() - members)
        shrinkage = penalty / sizes * weight
        weight.grad = errors @ features + shrinkage
        bias.grad = errors.sum(dim=2)
        return (shares * losses).sum() + (shrinkage * weight).sum() / 2

    optimiser.step(objective)


def fit_svm(solutions: Solutions, problems: Problems, penalty: float) -> None:
    """Each class against the rest."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    members = _members(problems.targets, solutions.bias.shape[1]).cpu().numpy()
    for weight, bias, weights in zip(*solutions, problems.weights.cpu().numpy(), strict=True):
        features = problems.features.cpu().numpy()[weights > 0]
        for index, is_member in enumerate(members[:, weights > 0]):
            if is_member.min() == is_member.max():
                bias[index] = 2.0 * is_member[0] - 1
                continue
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                svm = LinearSVC(C=1 / penalty, intercept_scaling=10, max_iter=MAX_ITERATIONS, random_state=0)
                svm.fit(features, is_member, weights[weights > 0])
            weight[index] = torch.tensor(svm.coef_[0])
            bias[index] = float(svm.intercept_[0])


FITTERS = {"linear": fit_logistic, "svm": fit_svm}


class Trial(NamedTuple):
    loss: float
    has_unit_rows: bool
    trend_gain: float
    penalty: float
    # An SVM's margins are not log odds until they are scaled, as by Platt's method.
    sharpness: float
    # Of the held-out samples, fold after fold.
    logits: Tensor


@dataclass
class LinearSearch:
    network: LinearClassifier
    encoder: str
    # It sets the network's `has_unit_rows`, and gives all samples' summaries.
    summarise: Callable[[bool], Tensor]
    targets: Tensor
    # From some samples to the weights of all.
    weigh: Callable[[np.ndarray], np.ndarray]
    folds: list[Fold]
    curve_file: CurveFile

    def run(self, training_samples: np.ndarray, has_vectors: bool) -> tuple[Tensor, Tensor]:
        """Fit the network. Return (samples, classes) held-out logits, or NaN, and the held-out loss by penalty."""
        searches = []
        # The length of a network's features says more of the picture than of the action. That of readings may not.
        for has_unit_rows in (False, True) if has_vectors else (False,):
            summaries = self.summarise(has_unit_rows)
            searches.append(self._try_penalties(summaries, 0.0))
        if min(map(min, searches)).has_unit_rows != has_unit_rows:
            summaries = self.summarise(not has_unit_rows)
        if not self.network.gains(0.0).all():
            searches.append(self._try_penalties(summaries, TREND_GAIN))
        trials = min(searches, key=min)
        best = min(trials)
        self._fit_network(summaries, best, training_samples)
        held_logits = torch.full((len(self.targets), self.network.linear.out_features), torch.nan)
        held_logits[self._held] = best.sharpness * best.logits.cpu()
        return held_logits, torch.tensor([trial.loss for trial in trials])

    @property
    def _held(self) -> np.ndarray:
        return np.concatenate([held for _, held in self.folds])

    def _try_penalties(self, summaries: Tensor, trend_gain: float) -> list[Trial]:
        """Until the held-out loss rises."""
        has_unit_rows = bool(self.network.has_unit_rows)
        gains = self.network.gains(trend_gain)
        problems = self._problems(summaries, gains, [fit for fit, _ in self.folds])
        solutions = Solutions.zeros(problems, self.network.linear.out_features)
        held_features = [(gains * summaries[held])[:, gains > 0] for _, held in self.folds]
        held_targets = self.targets[self._held]
        held_weights = torch.as_tensor(self.weigh(self._held)[self._held]).to(summaries)
        trials: list[Trial] = []
        for penalty in PENALTIES:
            FITTERS[self.encoder](solutions, problems, penalty)
            logits = torch.cat(list(map(nn.functional.linear, held_features, *solutions)))
            sharpness = 1.0
            if self.encoder == "svm":
                sharpness = best_sharpness(logits.cpu().numpy(), held_targets.cpu().numpy())
            loss = (held_weights * class_loss(sharpness * logits, held_targets)).mean().item()
            trials.append(Trial(loss, has_unit_rows, trend_gain, penalty, sharpness, logits))
            self.curve_file.add(
                {"unit_rows": has_unit_rows, "trends": trend_gain > 0, "penalty": penalty, "validation_loss": loss}
            )
            if len(trials) > 3 and trials[-1].loss > trials[-2].loss > trials[-3].loss:
                break
        return trials

    @torch.no_grad()
    def _fit_network(self, summaries: Tensor, best: Trial, training_samples: np.ndarray) -> None:
        linear = self.network.linear
        gains = self.network.gains(best.trend_gain)
        problem = self._problems(summaries, gains, [training_samples])
        solution = Solutions.zeros(problem, linear.out_features)
        FITTERS[self.encoder](solution, problem, best.penalty)
        linear.weight[:] = 0
        linear.weight[:, gains > 0] = best.sharpness * gains[gains > 0] * solution.weight[0]
        linear.bias[:] = best.sharpness * solution.bias[0]

    def _problems(self, summaries: Tensor, gains: Tensor, training_sets: list[np.ndarray]) -> Problems:
        seen = np.unique(np.concatenate(training_sets))
        weights = torch.as_tensor(np.stack([self.weigh(own)[seen] for own in training_sets])).to(summaries)
        return Problems((gains * summaries[seen])[:, gains > 0], self.targets[seen], weights)
