"""Logistic regression and linear SVMs, with their scaling and strength chosen on held-out groups."""

import warnings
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
    is_standardised: bool
    trend_gain: float
    penalty: float
    # An SVM's margins are not log odds until they are scaled, as by Platt's method.
    sharpness: float
    # Of the held-out samples, fold after fold.
    logits: Tensor


class LinearSearch:
    """`samples` has all samples' summaries, with one row of weights."""

    def __init__(self, network: LinearClassifier, encoder: str, samples: Problems, folds: list[Fold]) -> None:
        self._network = network
        self._encoder = encoder
        self._samples = samples
        self._folds = folds
        self._held = np.concatenate([held for _, held in folds])
        self._classes = network.linear.out_features

    def run(self, training_samples: np.ndarray, curve_file: CurveFile) -> tuple[Tensor, Tensor]:
        """Fit the network. Return (samples, classes) held-out logits, or NaN, and the held-out loss by penalty."""
        # Readings of unlike units need standardising. In a network's features, it inflates those that hardly fire.
        searches = [self._try_penalties(is_standardised, 0.0, curve_file) for is_standardised in (True, False)]
        best = min(map(min, searches))
        if not self._network.gains(True, 0.0).all():
            searches.append(self._try_penalties(best.is_standardised, TREND_GAIN, curve_file))
        trials = min(searches, key=min)
        best = min(trials)
        self._fit_network(best, training_samples)
        held_logits = torch.full((len(self._samples.targets), self._classes), torch.nan)
        held_logits[self._held] = best.sharpness * best.logits.cpu()
        return held_logits, torch.tensor([trial.loss for trial in trials])

    def _problems(self, gains: Tensor, training_sets: list[np.ndarray]) -> Problems:
        seen = np.unique(np.concatenate(training_sets))
        features, targets, weights = self._samples
        takes_part = torch.tensor(np.stack([np.isin(seen, own) for own in training_sets]), device=features.device)
        return Problems((gains * features[seen])[:, gains > 0], targets[seen], weights[:, seen] * takes_part)

    def _try_penalties(self, is_standardised: bool, trend_gain: float, curve_file: CurveFile) -> list[Trial]:
        """Until the held-out loss rises."""
        gains = self._network.gains(is_standardised, trend_gain)
        problems = self._problems(gains, [fit for fit, _ in self._folds])
        solutions = Solutions.zeros(problems, self._classes)
        held_features = [(gains * self._samples.features[held])[:, gains > 0] for _, held in self._folds]
        held_targets = self._samples.targets[self._held]
        trials: list[Trial] = []
        for penalty in PENALTIES:
            FITTERS[self._encoder](solutions, problems, penalty)
            logits = torch.cat(list(map(nn.functional.linear, held_features, *solutions)))
            sharpness = 1.0
            if self._encoder == "svm":
                sharpness = best_sharpness(logits.cpu().numpy(), held_targets.cpu().numpy())
            loss = (self._samples.weights[0, self._held] * class_loss(sharpness * logits, held_targets)).mean().item()
            trials.append(Trial(loss, is_standardised, trend_gain, penalty, sharpness, logits))
            curve_file.add(
                {"standardised": is_standardised, "trends": trend_gain > 0, "penalty": penalty, "validation_loss": loss}
            )
            if len(trials) > 3 and trials[-1].loss > trials[-2].loss > trials[-3].loss:
                break
        return trials

    @torch.no_grad()
    def _fit_network(self, best: Trial, training_samples: np.ndarray) -> None:
        gains = self._network.gains(best.is_standardised, best.trend_gain)
        problem = self._problems(gains, [training_samples])
        solution = Solutions.zeros(problem, self._classes)
        FITTERS[self._encoder](solution, problem, best.penalty)
        linear = self._network.linear
        linear.weight[:] = 0
        linear.weight[:, gains > 0] = best.sharpness * gains[gains > 0] * solution.weight[0]
        linear.bias[:] = best.sharpness * solution.bias[0]
