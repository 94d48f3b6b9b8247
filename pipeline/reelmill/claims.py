"""Which configs use a store, and which keys each used last. `gc` spares them."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reelmill.config import Config
from reelmill.files import json_digest, read_json, write_json
from reelmill.store.layout import Store


class Claim(NamedTuple):
    # From the store, so that a project can be moved whole.
    config: str
    overrides: list[str]
    # By stage name, because a run may cover only some stages.
    keys: dict[str, str]

    def path(self, store: Store) -> Path:
        return store.manifests / "configs" / f"{json_digest([self.config, self.overrides])[:16]}.json"


def place_of(config_path: Path, store: Store) -> str:
    return os.path.relpath(config_path.parent.resolve() / config_path.name, store.root.resolve())


def claim(config: Config, keys: dict[str, str]) -> None:
    """Someone who may only read the store cannot leave a claim."""
    store = Store(config.store)
    new = Claim(place_of(config.path, store), list(config.overrides), keys)
    with suppress(OSError):
        earlier = read_json(new.path(store))["keys"] if new.path(store).exists() else {}
        merged = {name: key for name, key in earlier.items() if name in config.stages} | keys
        if merged != earlier:
            write_json(new.path(store), new._replace(keys=merged)._asdict())


def read_claims(store: Store) -> list[Claim]:
    return [Claim(**read_json(path)) for path in sorted((store.manifests / "configs").glob("[0-9a-f]*.json"))]
