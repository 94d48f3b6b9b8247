"""Late fusion as plain functions on score arrays.

Scores are (streams, samples, classes) probabilities, with NaN where a sample lacks a stream.
Every rule returns (samples, classes) probabilities.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from reelmill.train.fusion.remembering import remembered

# Stops one overconfident stream from vetoing a class.
FLOOR = 1e-12
# Where streams are equally good the likelihood is flat, and this keeps the weights off the corners.
PRIOR_SAMPLES = 1
EM_STEPS = 1000
EM_TOLERANCE = 1e-8
# A stream still decides where it is the only one.
MIN_EXPONENT = 1e-3
# Keeps exponents finite where the held-out samples are all right.
EXPONENT_PULL = 2.0


class HeldOut(NamedTuple):
    """Scores from models that did not train on these samples, and their (samples,) true classes."""

    scores: np.ndarray
    targets: np.ndarray
    seed: int = 0


def normalised(values: np.ndarray) -> np.ndarray:
    return (values + FLOOR) / (values + FLOOR).sum(axis=-1, keepdims=True)


def log_scores(scores: np.ndarray) -> np.ndarray:
    """A missing stream says nothing."""
    return np.nan_to_num(np.log(np.maximum(scores, FLOOR)))


def mean(scores: np.ndarray) -> np.ndarray:
    """Also the sum rule, which differs only before normalising."""
    return normalised(np.nansum(scores, axis=0))


def maximum(scores: np.ndarray) -> np.ndarray:
    return normalised(np.nan_to_num(scores).max(axis=0))


def product(scores: np.ndarray) -> np.ndarray:
    return softmax(log_scores(scores).sum(axis=0), axis=-1)


@remembered
def fit_weights(held_out: HeldOut) -> np.ndarray:
    """(streams,): the mixture that makes the true classes most likely, by EM."""
    likelihoods = np.maximum(held_out.scores[:, np.arange(len(held_out.targets)), held_out.targets], FLOOR)
    present = ~np.isnan(likelihoods)
    likelihoods = np.nan_to_num(likelihoods)
    weights = np.full(len(present), 1 / len(present))
    for _ in range(EM_STEPS):
        # A sample's weights are renormalised over the streams that it has.
        credit = (weights[:, None] * likelihoods / (weights @ likelihoods + 1e-300)).sum(axis=1) + PRIOR_SAMPLES
        previous = weights
        weights = normalised(credit / ((present / (weights @ present + 1e-300)).sum(axis=1) + FLOOR))
        if np.abs(weights - previous).max() < EM_TOLERANCE:
            break
    return weights


def weighted_mean(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return mean(scores * (np.asarray(weights) + 1e-6)[:, None, None])


def weighted(scores: np.ndarray, held_out: HeldOut) -> np.ndarray:
    """Halfway between equal and fitted weights: a few held-out groups say little about which stream is better."""
    return weighted_mean(scores, (fit_weights(held_out) + 1 / len(scores)) / 2)


@remembered
def fit_exponents(held_out: HeldOut) -> np.ndarray:
    """(streams,): the powers of the streams' scores whose product makes the true classes most likely."""
    logs = log_scores(held_out.scores)
    is_true = held_out.targets[:, None] == np.arange(logs.shape[2])
    even = np.full(len(logs), 1 / len(logs))

    def loss_and_gradient(exponents: np.ndarray) -> tuple[float, np.ndarray]:
        fused = log_softmax(np.tensordot(exponents, logs, 1), axis=1)
        loss = -fused[is_true].sum() + EXPONENT_PULL * np.square(exponents - even).sum()
        return loss, np.tensordot(logs, np.exp(fused) - is_true) + 2 * EXPONENT_PULL * (exponents - even)

    return minimize(loss_and_gradient, even, jac=True, bounds=[(MIN_EXPONENT, None)] * len(logs)).x


def weighted_product(scores: np.ndarray, held_out: HeldOut) -> np.ndarray:
    """A stream that adds nothing gets a power near 0."""
    return softmax(np.tensordot(fit_exponents(held_out), log_scores(scores), 1), axis=-1)


def bayes_with_prior(scores: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Each stream's scores already hold the prior, and it should count once."""
    surplus = (~np.isnan(scores[..., :1])).sum(axis=0) - 1
    return softmax(log_scores(scores).sum(axis=0) - surplus * np.log(prior), axis=-1)


def bayes(scores: np.ndarray, held_out: HeldOut) -> np.ndarray:
    return bayes_with_prior(scores, normalised(np.bincount(held_out.targets, minlength=scores.shape[2]) + 1.0))
