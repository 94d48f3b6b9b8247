"""What a cluster's node must be able to do before it gets any work."""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from reelmill.errors import StorageError
from reelmill.executors.gpus import Gpus, visible_gpus
from reelmill.executors.resources import usable_cpus, usable_memory_bytes
from reelmill.operators import installed_operators
from reelmill.storage.remote import is_remote
from reelmill.utils.ahead import in_threads
from reelmill.utils.files import threads_for


class Capacity(NamedTuple):
    """What a node's processes can really use, whatever it has told Ray."""

    memory_bytes: int
    cpus: int
    # None where they were not counted.
    gpus: Gpus | None


@dataclass(frozen=True)
class NodeCheck:
    """Made by the driver, and called on the node. The result is the node's capacity, or what is wrong."""

    # A folder that the driver has only just made, so that a copy of the store does not pass for the store.
    temp_folder: Path | None
    # Each file that the node must read, with its size.
    files: dict[Path, int | None]
    operators: tuple[str, ...]
    reelmill_version: str
    counts_gpus: bool = False

    def again(self) -> "NodeCheck":
        """Of only what is the node's own."""
        return replace(self, files={}, temp_folder=None if is_remote(self.temp_folder) else self.temp_folder)

    def __call__(self) -> Capacity | str:
        if version("reelmill") != self.reelmill_version:
            return f"has reelmill {version('reelmill')}, and the driver has {self.reelmill_version}"
        if missing := set(self.operators) - installed_operators().keys():
            return f"lacks the operator {min(missing)}"
        try:
            problem = self._problem_with_the_store() or next(filter(None, self._problems_with_files()), None)
        except StorageError as error:
            return f"cannot use the bucket: {str(error).rstrip('.')}"
        return problem or Capacity(usable_memory_bytes(), usable_cpus(), visible_gpus() if self.counts_gpus else None)

    def _problem_with_the_store(self) -> str | None:
        if not self.temp_folder:
            return None
        if not self.temp_folder.is_dir():
            return f"does not see the store {self.temp_folder.parents[1]}"
        probe = self.temp_folder / f"check-{secrets.token_hex(6)}"
        try:
            probe.write_bytes(b"")
            probe.unlink()
        except StorageError:
            raise
        except OSError as error:
            return f"cannot write to the store {self.temp_folder.parents[1]} ({error.strerror})"
        return None

    def _problems_with_files(self) -> Iterator[str | None]:
        return in_threads(self._problem_with, list(self.files), threads_for(list(self.files)))

    def _problem_with(self, path: Path) -> str | None:
        try:
            size_bytes = path.stat().st_size
        except StorageError:
            raise
        except OSError:
            return f"cannot read {path}"
        if not is_remote(path) and not os.access(path, os.R_OK):
            return f"cannot read {path}"
        return None if self.files[path] in (None, size_bytes) else f"has another file at {path}"


def with_sizes(paths: list[Path]) -> dict[Path, int | None]:
    return {path: path.stat().st_size if path.is_file() else None for path in paths if path.exists()}
