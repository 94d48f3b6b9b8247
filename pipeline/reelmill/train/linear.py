"""Logistic regression whose regularisation is chosen on held-out groups."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from reelmill.train.splits import Fold

# scikit-learn's 1 / C, from strong to weak.
PENALTIES = (1e4, 3e3, 1e3, 3e2, 1e2, 3e1, 1e1, 3.0, 1.0, 0.3, 0.1, 0.01)
MAX_ITERATIONS = 200


class LinearClassifier(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, features: Tensor, classes: int) -> None:
        """`features` are the (samples, width) training data, on which standardising is fitted."""
        super().__init__()
        spread = features.std(dim=0, correction=0)
        self.register_buffer("mean", features.mean(dim=0))
        self.register_buffer("spread", torch.where(spread > 1e-6 * features.abs().amax(dim=0), spread, 1))
        self.weight = nn.Parameter(features.new_zeros(classes, features.shape[1]))
        self.bias = nn.Parameter(features.new_zeros(classes))

    def forward(self, features: Tensor) -> Tensor:
        """(samples, width) -> (samples, classes) logits."""
        return nn.functional.linear((features - self.mean) / self.spread, self.weight, self.bias)

    def fit(self, features: Tensor, targets: Tensor, penalty: float) -> None:
        """Go on from the present weights."""
        standard = (features - self.mean) / self.spread
        optimiser = torch.optim.LBFGS(
            self.parameters(),
            max_iter=MAX_ITERATIONS,
            history_size=10,
            tolerance_grad=1e-4,
            line_search_fn="strong_wolfe",
        )

        def objective() -> Tensor:
            optimiser.zero_grad()
            loss = cross_entropy(nn.functional.linear(standard, self.weight, self.bias), targets)
            loss = loss + penalty / (2 * len(targets)) * self.weight.square().sum()
            loss.backward()
            return loss.detach()

        optimiser.step(objective)


def fit_linear(
    features: Tensor, targets: Tensor, classes: int, folds: list[Fold]
) -> tuple[LinearClassifier, np.ndarray]:
    """Return the model, and (samples, classes) probabilities from models that did not see the sample, or NaN."""
    models = [LinearClassifier(features[fit], classes).to(features.device) for fit, _ in folds]
    held_out = np.concatenate([held for _, held in folds])
    trials = []
    for penalty in PENALTIES:
        for model, (fit, _) in zip(models, folds, strict=True):
            model.fit(features[fit], targets[fit], penalty)
        with torch.no_grad():
            logits = torch.cat([model(features[held]) for model, (_, held) in zip(models, folds, strict=True)])
        trials.append((cross_entropy(logits, targets[held_out]).item(), penalty, logits.softmax(dim=1)))
        if len(trials) > 2 and trials[-1][0] > trials[-2][0] > trials[-3][0]:
            break
    _, penalty, held_probabilities = min(trials, key=lambda trial: trial[0])
    probabilities = np.full((len(targets), classes), np.nan, np.float32)
    probabilities[held_out] = held_probabilities.cpu().numpy()
    seen = np.unique(np.concatenate([fit for fit, _ in folds]))
    model = LinearClassifier(features[seen], classes)
    model.fit(features[seen], targets[seen], penalty)
    return model, probabilities
