"""From models' logits to a method's probabilities."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from reelmill.config.methods import FIXED, LEARNED
from reelmill.errors import UserError
from reelmill.train.classify.calibration import best_sharpness, to_probabilities
from reelmill.train.classify.methods import VOTE
from reelmill.train.fusion.evidence import Evidence
from reelmill.train.fusion.rules import FLOOR, HeldOut


class Fused(NamedTuple):
    """(samples, classes), with NaN for a sample that has none of the streams. `extras` are (samples,) each."""

    probabilities: np.ndarray
    extras: dict[str, np.ndarray]


def fuse(rule: str | None, logits: np.ndarray, held_logits: np.ndarray, targets: np.ndarray, seed: int) -> Fused:
    """`logits` are (models, samples, classes). Learned rules fit on (models, others, classes) `held_logits`."""
    is_multi_label = targets.ndim == 2
    is_known = ~np.isnan(logits[..., 0]).all(axis=0)
    if rule is None:
        return Fused(to_probabilities(logits[0], is_multi_label), {})

    def as_scores(values: np.ndarray) -> np.ndarray:
        """With several labels, each class of each sample is a problem of its own, with two answers."""
        scores = to_probabilities(values, is_multi_label)
        return np.stack([1 - scores, scores], axis=3).reshape(len(scores), -1, 2) if is_multi_label else scores

    if rule in FIXED:
        scores = as_scores(logits)
        result = resolve_name(FIXED[rule])(scores)
    else:
        has = ~np.isnan(held_logits[..., 0])
        # The root goes halfway: held-out scores come from weaker models than the ones that they calibrate.
        sharpness = np.sqrt(
            [best_sharpness(each[own], targets[own]) for each, own in zip(held_logits, has, strict=True)]
        )
        held_scores = as_scores(sharpness[:, None, None] * held_logits[:, has.any(axis=0)])
        held_out = HeldOut(held_scores, targets[has.any(axis=0)].ravel().astype(int), seed)
        scores = as_scores(sharpness[:, None, None] * logits)
        result = resolve_name(LEARNED[rule])(scores, held_out)
    extras: dict[str, np.ndarray] = {}
    if isinstance(result, Evidence):
        for name in ("conflict", "uncertainty"):
            extras[name] = getattr(result, name).reshape(len(is_known), -1).mean(axis=1)
        result = result.probabilities
    _check_result(rule, result, scores)
    probabilities = result[:, 1].reshape(logits.shape[1:]) if is_multi_label else result
    return Fused(np.where(is_known[:, None], probabilities, np.nan), extras)


def after_votes(
    voters: Sequence[int], logits: np.ndarray, held_logits: np.ndarray, targets: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Both kinds of logits, with each run of `voters` joined into one, as in the experiment that they come from."""
    if not voters:
        return logits, held_logits
    borders = np.cumsum(voters)[:-1]
    joined = []
    for own, held in zip(np.split(logits, borders), np.split(held_logits, borders), strict=True):
        both = np.concatenate([own, held], axis=1)
        if len(both) > 1:
            probabilities = fuse(VOTE, both, held, targets, seed).probabilities.clip(FLOOR, 1 - FLOOR)
            both = (logit(probabilities) if targets.ndim == 2 else np.log(probabilities))[None]
        joined.append(both[0])
    own, held = np.split(np.stack(joined), [logits.shape[1]], axis=1)
    return own, held


def _check_result(rule: str, result: np.ndarray, scores: np.ndarray) -> None:
    """A new rule's slip must not pass for a low accuracy. `scores` are what the rule was given."""
    if np.shape(result) != scores.shape[1:]:
        raise UserError(f'The rule "{rule}" gave the shape {np.shape(result)}, and not {scores.shape[1:]}. Correct it.')
    has_stream = ~np.isnan(scores[..., 0]).all(axis=0)
    if not np.isfinite(result[has_stream]).all():
        raise UserError(f'The rule "{rule}" gave NaN or infinity. Make it pass over the NaN of a missing stream.')


def cross_validated(
    rule: str | None, held_logits: np.ndarray, targets: np.ndarray, groups: np.ndarray, seed: int
) -> np.ndarray:
    """The held-out samples' probabilities. A learned rule judges each half of the groups after fitting on the other."""
    if rule not in LEARNED or len(targets) < 2:
        return fuse(rule, held_logits, held_logits, targets, seed).probabilities
    ranks = np.unique(groups, return_inverse=True)[1]
    halves = (ranks if ranks.max() else np.arange(len(ranks))) % 2 == 0
    probabilities = np.empty(held_logits.shape[1:])
    for half in (halves, ~halves):
        probabilities[half] = fuse(
            rule, held_logits[:, half], held_logits[:, ~half], targets[~half], seed
        ).probabilities
    return probabilities
