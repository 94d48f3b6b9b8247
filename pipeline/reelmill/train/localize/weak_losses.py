"""Losses for rows whose class the labels leave open."""

import math

import torch
from torch import Tensor, nn

from reelmill.train.data.steps import Steps
from reelmill.train.localize.contests import by_contest, flicker
from reelmill.train.localize.localizer import Localizer, top_mean

# With the default coverage, the background's claim is 0.6 of a class's.
COVERAGE_SCALE = 1.7
# A network's features tell a video's scene, so a strong pull would lift all of its rows alike.
WIDE_COVERAGE_SCALE = 0.3
# Naming a class blindly earns at most this share of what naming the background does.
MAX_GUESS_SHARE = 0.75
TINY = 1e-6


def stray_loss(contests: Tensor, embedded: Steps, allowed: Tensor, localizer: Localizer) -> Tensor:
    """Each row should be an allowed class or the background, and should not flicker between them.

    `contests` are (B, T, contests, options) log probabilities, and `allowed` is (B, 1 or T, classes) zeros and ones.
    The background's claim is weaker than a class's, so that whole actions are found, and not only telling parts.
    """
    design = localizer.design
    background = math.exp(-design.settings.auto.coverage * (WIDE_COVERAGE_SCALE if design.is_wide else COVERAGE_SCALE))
    # A class that is allowed at most rows would pay as a guess for the background, and would swallow it.
    claims = allowed * (MAX_GUESS_SHARE * background / localizer.frequencies.clamp(min=TINY)).clamp(max=1)
    claims = by_contest(claims, classes_compete=contests.shape[2] == 1)
    log_claims = nn.functional.pad(claims, (0, 1), value=background).log().clamp(min=-1e4)
    strays = -(contests + log_claims).logsumexp(dim=3).sum(dim=2, keepdim=True)
    return embedded.holding(strays).mean().mean() + flicker(contests, embedded)


def evidence_loss(rows: Tensor, embedded: Steps, targets: Tensor, rows_add_up: bool) -> Tensor:
    """Each of a video's classes must fill some rows of its own. `rows` are (B, T, classes) probabilities."""
    missing = -(top_mean(rows, embedded.mask) + TINY).log()
    by_class = (missing * targets).sum(dim=1) / targets.sum(dim=1).clamp(min=1)
    # Whether there is any action is easier to learn than which, and the best rows of an empty video teach the most.
    any_action = rows.sum(dim=2, keepdim=True) if rows_add_up else rows.amax(dim=2, keepdim=True)
    surest = top_mean(any_action, embedded.mask)[:, 0]
    by_any = -(torch.where(targets.any(dim=1), surest, 1 - surest).clamp(min=0) + TINY).log()
    return ((by_class + by_any) * embedded.present).mean()
