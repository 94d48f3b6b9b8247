"""Cached video features, and models trained on them."""

from typing import TYPE_CHECKING

from reelmill.errors import UserError
from reelmill.project import AnyPath, Overrides, Project, evaluate, fetch_weights

if TYPE_CHECKING:
    from reelmill.workspace.reader import Features

__all__ = ["Project", "UserError", "evaluate", "fetch_weights", "open"]


def open(config: AnyPath = "stages.yaml", set: Overrides | None = None) -> "Features":
    """Open what `reelmill run` stored for a config. It needs no videos, weights, torch or Ray."""
    return Project(config, set).open()
