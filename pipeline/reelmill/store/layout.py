"""Where things lie in a store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reelmill.errors import MachineError, UserError
from reelmill.files import read_json, write_json

FORMAT_VERSION = 1


def check_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, and this reelmill reads up to {FORMAT_VERSION}. Upgrade it.")


@dataclass(frozen=True)
class Store:
    root: Path

    def stream(self, key: str, content: str) -> Path:
        return self.root / "streams" / key / content[:2] / f"{content}.h5"

    def absence(self, key: str, content: str) -> Path:
        """Stands where the stream would, for a sample that has none."""
        return self.stream(key, content).with_suffix(".json")

    def record_absence(self, key: str, content: str, reason: str, coverage: tuple[int, int] | None) -> None:
        with self.writing():
            write_json(self.absence(key, content), {"reason": reason, "coverage": coverage})

    def read_absence(self, key: str, content: str) -> dict[str, Any]:
        return read_json(self.absence(key, content))

    def absent_contents(self, key: str) -> set[str]:
        return _contents(self.root / "streams" / key, ".json")

    def failure(self, key: str, content: str) -> Path:
        return self.root / "failures" / key / content[:2] / f"{content}.json"

    def stored_contents(self, key: str) -> set[str]:
        return _contents(self.root / "streams" / key, ".h5")

    def failed_contents(self, key: str) -> set[str]:
        return _contents(self.root / "failures" / key, ".json")

    @property
    def manifests(self) -> Path:
        return self.root / "manifests"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Blame the disk for what goes wrong with it."""
        try:
            yield
        except OSError as error:
            raise MachineError(
                f"The store {self.root} cannot be written: {os.strerror(error.errno) if error.errno else error}. "
                "Finished work is safe: make room or fix the permissions, and run again."
            ) from None


def _contents(folder: Path, suffix: str) -> set[str]:
    return {name.removesuffix(suffix) for _, _, names in os.walk(folder) for name in names if name.endswith(suffix)}
