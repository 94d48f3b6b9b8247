"""Cached video features, and models trained on them."""

from typing import TYPE_CHECKING

from reelmill.errors import UserError
from reelmill.one_video import extract
from reelmill.project import Project, evaluate, fetch_weights
from reelmill.utils.arguments import Overrides, Plugins
from reelmill.utils.files import AnyPath

if TYPE_CHECKING:
    from reelmill.one_video.loaded import LoadedModel
    from reelmill.workspace.reader import Features

__all__ = ["Project", "UserError", "evaluate", "extract", "fetch_weights", "load", "open"]


def open(config: AnyPath = "stages.yaml", set: Overrides | None = None, plugins: Plugins = None) -> "Features":
    """Open what `reelmill run` stored for a config. It needs no videos, weights, torch or Ray."""
    return Project(config, set, plugins).open()


def load(experiment: AnyPath, plugins: Plugins = None) -> "LoadedModel":
    """Keep a trained experiment in memory: its folder, or its name in `stages.yaml`."""
    return Project(plugins=plugins).load(experiment)
