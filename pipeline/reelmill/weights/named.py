"""Published checkpoints that are known by name, and downloaded on first use."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException
from importlib.metadata import entry_points
from pathlib import Path
from urllib.request import urlopen

from reelmill.errors import UserError, suggestion
from reelmill.utils.files import atomically, file_digest
from reelmill.weights import Identity

TIMEOUT_SECONDS = 20
# torch saves a zip file or a pickle. A proxy's error page is neither.
CHECKPOINT_STARTS = (b"PK\x03\x04", b"\x80")


def weights_folder() -> Path:
    cache_folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("REELMILL_WEIGHTS") or cache_folder / "reelmill" / "weights").expanduser().absolute()


def checksum_of(path: Path, algorithm: str) -> str:
    """`sha256:...`, or `git-blob:...`, the id under which a git repository publishes a file."""
    if algorithm == "sha256":
        return f"sha256:{file_digest(path)}"
    with path.open("rb") as file:
        header = b"blob %d\0" % path.stat().st_size
        return f"git-blob:{hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()}"


@dataclass(frozen=True)
class Checkpoint:
    label: str
    # The kind of stream that it was trained on.
    takes: str
    url: str
    # It names these weights in keys.
    checksum: str
    licence: str
    description: str
    # False for a checksum that is only read off the file's name. Then the first copy's own is noted, and checked.
    is_confirmed: bool = True

    @property
    def path(self) -> Path:
        return weights_folder() / (self.label + Path(self.url).suffix)

    def identify(self, remembered: Identity | None) -> Identity:
        return {"id": self.checksum}

    def fetch(self, identity: Identity | None = None) -> Path:
        if not self.path.exists():
            self._download()
        elif not self._matches(self.path):
            expected = f"as in {self._noted_checksum}" if self._noted_checksum.exists() else self.checksum
            raise UserError(
                f"{self.path} is not the published {self.label}: its checksum should be {expected}. "
                "Delete it to download it again. To use other weights, give their path as `weights`."
            )
        return self.path

    def _matches(self, path: Path) -> bool:
        found = checksum_of(path, self.checksum.partition(":")[0])
        if found.startswith(self.checksum):
            return True
        if self.is_confirmed:
            return False
        if self._noted_checksum.exists():
            return found == self._noted_checksum.read_text().strip()
        with path.open("rb") as file:
            if not file.read(4).startswith(CHECKPOINT_STARTS):
                return False
        # Imported here, so that networks load with no more than torch installed.
        from reelmill.utils.progress import say

        say(f"{self.label} has no published checksum to confirm it. From now on it must stay {found}.")
        # A folder of weights may be read-only.
        with suppress(OSError), atomically(self._noted_checksum) as temporary:
            temporary.write_text(found)
        return True

    @property
    def _noted_checksum(self) -> Path:
        return self.path.with_name(f"{self.path.name}.checksum")

    def _download(self) -> None:
        from rich.console import Console
        from rich.progress import wrap_file

        cure = f"Download {self.url} and save it as {self.path}"
        if os.environ.get("REELMILL_OFFLINE", "0") not in ("", "0"):
            raise UserError(f"The weights {self.label} are missing, and REELMILL_OFFLINE forbids downloads. {cure}")
        try:
            with urlopen(self.url, timeout=TIMEOUT_SECONDS) as response, atomically(self.path) as temporary:
                progress = wrap_file(
                    response, response.length or 0, description=self.label, console=Console(stderr=True)
                )
                with progress as source, temporary.open("wb") as target:
                    shutil.copyfileobj(source, target)
                # What is left of the stated length.
                if response.length:
                    raise OSError("the connection broke off")
                if not self._matches(temporary):
                    raise UserError(f"The download of {self.label} has the wrong checksum, and was discarded. {cure}")
        except (OSError, HTTPException) as error:
            raise UserError(f"The weights {self.label} could not be downloaded ({error}). {cure}") from None


@cache
def named_checkpoints() -> dict[str, Checkpoint]:
    return {
        checkpoint.label: checkpoint for entry in entry_points(group="reelmill.weights") for checkpoint in entry.load()
    }


def checkpoints_called(names: Sequence[str]) -> list[Checkpoint]:
    known = named_checkpoints()
    if unknown := [name for name in names if name not in known]:
        raise UserError(f'There are no weights called "{unknown[0]}". {suggestion(unknown[0], known)}')
    return [known[name] for name in names]
