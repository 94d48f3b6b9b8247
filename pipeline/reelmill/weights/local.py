"""Weights in a file of the user's."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from reelmill.errors import UserError
from reelmill.utils.files import Stamp, user_path
from reelmill.weights import Identity
from reelmill.weights.named import Checkpoint, checksum_of, named_checkpoints


@dataclass(frozen=True)
class WeightsFile:
    label: str
    path: Path

    def identify(self, remembered: Identity | None) -> Identity:
        if remembered and (not self.path.is_file() or remembered.get("stamp") == list(Stamp.of(self.path))):
            return remembered
        stamp = Stamp.of(self.fetch())
        # A copy of a published file gets that file's identity, and so shares its cache.
        sha256 = checksum_of(self.path, "sha256")
        blob = checksum_of(self.path, "git-blob")
        published = (each.checksum for each in named_checkpoints().values())
        match = next((each for each in published if sha256.startswith(each) or blob == each), sha256)
        return {"id": match, "stamp": list(stamp)}

    def fetch(self, identity: Identity | None = None) -> Path:
        if self.path.is_file():
            return self.path
        near = get_close_matches(self.label, named_checkpoints(), n=1)
        cure = f'Did you mean "{near[0]}"?' if near else "Put the file there, or give a name from `reelmill weights`."
        raise UserError(f'The weights "{self.label}" are no registered name, and {self.path} is no file. {cure}')


def named_or_file(label: str, folder: Path) -> Checkpoint | WeightsFile:
    return named_checkpoints().get(label) or WeightsFile(label, folder / user_path(label))
