"""Where an operator's weights come from: a registered name, a file, or the model hub."""

from pathlib import Path
from typing import Any, Protocol

# What identified some weights. `id` enters keys; anything else only saves time.
Identity = dict[str, Any]


class Weights(Protocol):
    @property
    def label(self) -> str:
        """How the config names these weights."""

    def identify(self, remembered: Identity | None) -> Identity:
        """Say which weights these are. `remembered` is an earlier run's answer, for when they are not at hand."""

    def fetch(self, identity: Identity) -> Path:
        """Make sure that they are on disk, or raise `UserError`."""
