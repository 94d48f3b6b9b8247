"""What a cluster's node must be able to do before it gets any work."""

import os
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from reelmill.executors.resources import usable_memory_bytes
from reelmill.operators import installed_operators


@dataclass(frozen=True)
class NodeCheck:
    """Made by the driver, and called on the node. The result is the node's usable memory, or what is wrong."""

    # A folder that the driver has only just made, so that a copy of the store does not pass for the store.
    temp_folder: Path
    # Each file that the node must read, with its size.
    files: dict[Path, int | None]
    operators: tuple[str, ...]
    reelmill_version: str

    def __call__(self) -> int | str:
        if version("reelmill") != self.reelmill_version:
            return f"has reelmill {version('reelmill')}, and the driver has {self.reelmill_version}"
        if missing := set(self.operators) - installed_operators().keys():
            return f"lacks the operator {min(missing)}"
        if not self.temp_folder.is_dir():
            return f"does not see the store {self.temp_folder.parents[1]}"
        try:
            tempfile.TemporaryFile(dir=self.temp_folder).close()
        except OSError as error:
            return f"cannot write to the store {self.temp_folder.parents[1]} ({error.strerror})"
        for path, size_bytes in self.files.items():
            if not os.access(path, os.R_OK):
                return f"cannot read {path}"
            if size_bytes not in (None, path.stat().st_size):
                return f"has another file at {path}"
        return usable_memory_bytes()


def with_sizes(paths: list[Path]) -> dict[Path, int | None]:
    return {path: path.stat().st_size if path.is_file() else None for path in paths if path.exists()}
