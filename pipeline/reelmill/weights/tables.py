"""A table of the user's that enters a key by its content, as weights do."""

from dataclasses import dataclass
from pathlib import Path

from reelmill.errors import UserError
from reelmill.utils.files import file_digest, user_path
from reelmill.weights import Identity

# In a remembered identity, this makes it hold whatever the file now is.
PINNED = "is_pinned"


@dataclass(frozen=True)
class SampleTable:
    """It has a row for each sample, so a trained model must go on working when rows are added."""

    label: str
    path: Path

    def identify(self, remembered: Identity | None) -> Identity:
        if remembered and (remembered.get(PINNED) or not self.path.is_file()):
            return remembered
        return {"id": file_digest(self.fetch())}

    def fetch(self, identity: Identity | None = None) -> Path:
        if not self.path.is_file():
            raise UserError(f"There is no table {self.path}. Put it there, with a row for each sample.")
        return self.path


def sample_table(label: str, folder: Path) -> SampleTable:
    return SampleTable(label, folder / user_path(label))
