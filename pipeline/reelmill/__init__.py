"""Cached video features, and classifiers trained on them."""

from os import PathLike
from typing import TYPE_CHECKING

from reelmill.errors import UserError

if TYPE_CHECKING:
    from reelmill.reader import Features

__all__ = ["UserError", "open"]


def open(config: str | PathLike[str] = "stages.yaml") -> "Features":
    """Open what `reelmill run` stored for a config. It needs no videos, weights, torch or Ray."""
    from reelmill.config import load_config
    from reelmill.reader import Features

    return Features(load_config(config))
