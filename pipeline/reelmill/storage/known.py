"""What this process has learned of a store's files in a bucket. They never change, so it need not ask twice."""

from collections.abc import Iterable
from pathlib import Path

from reelmill.storage.remote import RemotePath, Status


class KnownFiles:
    def __init__(self) -> None:
        # By folder, and then by name.
        self._folders: dict[str, dict[str, Status]] = {}

    def recall(self, path: Path) -> Status | None:
        folder, _, name = str(path).rpartition("/")
        return self._folders.get(folder, {}).get(name)

    def status(self, path: RemotePath) -> Status | None:
        """The server is asked unless the file is known to be there."""
        if status := path.listed or self.recall(path):
            return status
        if status := path.ask_status():
            self._note(path, status)
        return status

    def replace_below(self, folder: Path, files: Iterable[Path]) -> None:
        """With those of a fresh listing."""
        for name in [name for name in list(self._folders) if f"{name}/".startswith(f"{folder}/")]:
            self._folders.pop(name, None)
        for file in files:
            self._note(file, file.stat())  # type: ignore[arg-type]

    def forget(self, path: Path) -> None:
        folder, _, name = str(path).rpartition("/")
        self._folders.get(folder, {}).pop(name, None)

    def _note(self, path: Path, status: Status) -> None:
        folder, _, name = str(path).rpartition("/")
        self._folders.setdefault(folder, {})[name] = status


known_files = KnownFiles()
