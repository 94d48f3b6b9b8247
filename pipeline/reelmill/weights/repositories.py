"""A whole model in the hub's layout: its config, its weights in one file or in shards, and its processors."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reelmill.errors import UserError, first_line
from reelmill.weights import Identity
from reelmill.weights.hub import HubModel, ModelFolder
from reelmill.weights.hub_client import hub_file, hub_listing

CONFIG = "config.json"
# In the order in which transformers looks for them.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
# Of processors and tokenisers. Code is never fetched.
SMALL_SUFFIXES = (".json", ".txt", ".model")

ModelConfig = dict[str, Any]
# From a model's name and config: sets of files, of each of which it needs one. It refuses a model that cannot be run.
Needs = Callable[[str, ModelConfig], list[tuple[str, ...]]]


@dataclass(frozen=True)
class Repository(HubModel):
    needs: Needs = field(kw_only=True)

    def fetch(self, identity: Identity) -> Path:
        """The config comes first, so that an unsuitable model is refused before its weights are downloaded."""
        repository, commit = self._repository_and_commit(identity)
        folder = hub_file(repository, CONFIG, commit).parent
        needs = self.needs(repository, model_config(folder))
        if _lacking(folder, needs):
            listed = hub_listing(repository, commit)
            small = [name for name in listed if "/" not in name and name.endswith(SMALL_SUFFIXES)]
            first_choice = [name for name in WEIGHT_FILES if name in listed][:1]
            for name in (*small, *first_choice):
                hub_file(repository, name, commit)
            for path in weight_files(folder):
                hub_file(repository, path.name, commit)
        return _checked(repository, folder, needs)


@dataclass(frozen=True)
class RepositoryFolder(ModelFolder):
    # As the config gives it.
    name: str
    needs: Needs

    def fetch(self, identity: Identity) -> Path:
        folder = super().fetch(identity)
        return _checked(str(folder), folder, self.needs(str(folder), model_config(folder)))


def model_config(folder: Path) -> ModelConfig:
    return _read(folder / CONFIG)


def weight_files(folder: Path) -> list[Path]:
    """Also shards that are missing."""
    path = next((folder / name for name in WEIGHT_FILES if (folder / name).exists()), None)
    if path is None or path.suffix != ".json":
        return [path] if path else []
    return [folder / Path(str(name)).name for name in sorted(set(_read(path).get("weight_map", {}).values()))]


def _lacking(folder: Path, needs: list[tuple[str, ...]]) -> str | None:
    shards: list[tuple[str, ...]] = [(path.name,) for path in weight_files(folder)] or [WEIGHT_FILES]
    return next((names[0] for names in (*shards, *needs) if not any((folder / name).exists() for name in names)), None)


def _checked(name: str, folder: Path, needs: list[tuple[str, ...]]) -> Path:
    if lacking := _lacking(folder, needs):
        raise UserError(
            f"{name} has no {lacking}. A model needs all that its own and its processor's save_pretrained() write."
        )
    return folder


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(
            f"{path} cannot be read: {first_line(error)}. Name a folder that save_pretrained() wrote."
        ) from None
