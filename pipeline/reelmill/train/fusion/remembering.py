"""Fitting a rule once, however often a loaded model applies it."""

import hashlib
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

# Of each rule: enough for ten seeds.
REMEMBERED_FITS = 10

Fitted = TypeVar("Fitted")


def remembered(fit: Callable[[Any], Fitted]) -> Callable[[Any], Fitted]:
    """For a function of `HeldOut` scores alone."""
    fits: dict[tuple[object, ...], Fitted] = {}

    @wraps(fit)
    def fit_once(held_out: Any) -> Fitted:
        scores, targets, seed = held_out
        key = (scores.shape, hashlib.sha256(scores.tobytes() + targets.tobytes()).digest(), seed)
        if key not in fits:
            if len(fits) >= REMEMBERED_FITS:
                fits.clear()
            fits[key] = fit(held_out)
        return fits[key]

    return fit_once
