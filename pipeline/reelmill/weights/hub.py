"""Weights on the Hugging Face hub, or in a folder of the same layout."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from reelmill.errors import UserError
from reelmill.utils.files import Stamp, file_digest, user_path
from reelmill.weights import Identity
from reelmill.weights.hub_client import hub_file


def is_of_a_folder(identity: Identity) -> bool:
    return identity["id"].startswith("sha256:")


@dataclass(frozen=True)
class HubModel:
    """A store stays with the commit that it first saw, so that an edit on the hub orphans no features."""

    name: str
    revision: str | None
    # The first should be small: it is downloaded to learn the commit.
    files: tuple[str, ...]
    find_repository: Callable[[str], str] = str

    @property
    def label(self) -> str:
        return f"hub:{self.name}@{self.revision or 'main'}"

    def identify(self, remembered: Identity | None) -> Identity:
        if remembered:
            return remembered
        repository = self.find_repository(self.name)
        snapshot = hub_file(repository, self.files[0], self.revision).parent
        return {"id": f"{repository}@{snapshot.name}"}

    def fetch(self, identity: Identity) -> Path:
        """The folder that holds the files."""
        repository, commit = self._repository_and_commit(identity)
        paths = [hub_file(repository, file, commit) for file in self.files]
        return paths[0].parent

    def _repository_and_commit(self, identity: Identity) -> list[str]:
        if is_of_a_folder(identity):
            raise UserError(f"The folder {self.name} is gone. Put it back, or name a `revision` to use the model hub.")
        return identity["id"].split("@")


@dataclass(frozen=True)
class ModelFolder:
    label: str
    path: Path

    def identify(self, remembered: Identity | None) -> Identity:
        if remembered and (not self.path.is_dir() or remembered.get("stamp") == list(Stamp.of(self.path))):
            return remembered
        return {"id": f"sha256:{file_digest(self.fetch({}))}", "stamp": list(Stamp.of(self.path))}

    def fetch(self, identity: Identity) -> Path:
        if not self.path.is_dir():
            raise UserError(f"{self.path} is no folder. Name one that save_pretrained() wrote, or a model on the hub.")
        return self.path


def hub_or_folder(name: str, folder: Path, files: tuple[str, ...]) -> HubModel | ModelFolder:
    """`owner/model` or `owner/model@revision` is on the hub, unless there is such a folder."""
    path = folder / user_path(name)
    if path.is_dir() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(@.+)?", name):
        return ModelFolder(name, path)
    repository, _, revision = name.partition("@")
    return HubModel(repository, revision or None, files)
