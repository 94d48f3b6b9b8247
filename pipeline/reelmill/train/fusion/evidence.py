"""Dempster-Shafer fusion, in time linear in the classes.

A mass is (..., classes + 1): one value for each class alone, and a last one for "any class".
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from reelmill.train.fusion.rules import HeldOut, normalised

MAX_RELIABILITY = 0.99
MIN_AGREEMENT = 1e-12


class Evidence(NamedTuple):
    """`masses` is (samples, classes + 1). `conflict` is (samples,): the share of mass that contradicted itself."""

    masses: np.ndarray
    conflict: np.ndarray

    @property
    def uncertainty(self) -> np.ndarray:
        return self.masses[..., -1]

    @property
    def probabilities(self) -> np.ndarray:
        return pignistic(self.masses)


def pignistic(masses: np.ndarray) -> np.ndarray:
    return masses[..., :-1] + masses[..., -1:] / (masses.shape[-1] - 1)


def discounted(scores: np.ndarray, reliability: np.ndarray) -> np.ndarray:
    """(streams, samples, classes) and (streams,) -> masses. A missing stream is pure ignorance."""
    committed = np.nan_to_num(scores * np.reshape(reliability, (-1, 1, 1)))
    return np.concatenate([committed, (1 - committed.sum(axis=2, keepdims=True)).clip(0)], axis=2)


def combine(masses: np.ndarray) -> Evidence:
    """Dempster's rule over the first axis. In total conflict it is undefined, and the sources' mean is returned."""
    ignorance = masses[..., -1:].prod(axis=0)
    joint = np.concatenate([(masses[..., :-1] + masses[..., -1:]).prod(axis=0) - ignorance, ignorance], axis=-1)
    agreement = joint.sum(axis=-1, keepdims=True)
    combined = np.where(agreement < MIN_AGREEMENT, masses.mean(axis=0), joint / np.maximum(agreement, MIN_AGREEMENT))
    return Evidence(combined, 1 - agreement[..., 0])


def credibility(masses: np.ndarray) -> np.ndarray:
    """(streams, samples): high for a source that is near the others by Hellinger distance, and low in entropy."""
    beliefs = pignistic(masses)
    present = masses[..., -1] < 1
    roots = np.sqrt(beliefs)
    distances = np.sqrt((1 - np.einsum("mnc,knc->mkn", roots, roots)).clip(0))
    support = ((1 - distances) * present * (1 - np.eye(len(masses)))[..., None]).sum(axis=1)
    weights = (support + MIN_AGREEMENT**0.5) * present * np.exp(-entr(beliefs).sum(axis=2) / np.log(beliefs.shape[2]))
    return normalised(weights.T * 1e6).T


def combine_weighted(masses: np.ndarray) -> Evidence:
    """Combine as many copies of the credibility-weighted mean as there are sources (Deng and Wang, 2020)."""
    average = (credibility(masses)[..., None] * masses).sum(axis=0)
    return combine(np.where(masses[..., -1:] < 1, average, masses))


def reliabilities(held_out: HeldOut) -> np.ndarray:
    """Each stream's held-out accuracy."""
    present = ~np.isnan(held_out.scores[..., 0])
    right = (held_out.scores.argmax(axis=2) == held_out.targets) & present
    return (right.sum(axis=1) / present.sum(axis=1).clip(1)).clip(0.01, MAX_RELIABILITY)


def dempster_shafer(scores: np.ndarray, held_out: HeldOut) -> Evidence:
    return combine(discounted(scores, reliabilities(held_out)))


def dempster_shafer_weighted(scores: np.ndarray, held_out: HeldOut) -> Evidence:
    return combine_weighted(discounted(scores, reliabilities(held_out)))
