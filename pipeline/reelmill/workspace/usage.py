"""Which configs use a store, and which keys each used last. `gc` spares them."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reelmill.config import Config
from reelmill.store.layout import Store
from reelmill.utils.files import json_digest, read_json, relative_place, write_json


class Usage(NamedTuple):
    # From a local store, so that a project can be moved whole.
    config: str
    overrides: list[str]
    # By stage name, because a run may cover only some stages.
    keys: dict[str, str]

    def path(self, store: Store) -> Path:
        return store.manifests / "configs" / f"{json_digest([self.config, self.overrides])[:16]}.json"

    def config_path(self, store: Store) -> Path:
        """A link stays one, since relative paths start beside it."""
        path = Path(self.config) if Path(self.config).is_absolute() else store.root.resolve() / self.config
        return path.parent.resolve() / path.name


def place_of(config_path: Path, store: Store) -> str:
    return relative_place(config_path.parent.resolve() / config_path.name, store.root.resolve())


def record_usage(config: Config, keys: dict[str, str]) -> None:
    """Someone who may only read the store cannot leave a record."""
    store = Store(config.store)
    new = Usage(place_of(config.path, store), list(config.overrides), keys)
    with suppress(OSError):
        earlier = read_json(new.path(store))["keys"] if new.path(store).is_file() else {}
        merged = {name: key for name, key in earlier.items() if name in config.stages} | keys
        if merged != earlier:
            write_json(new.path(store), new._replace(keys=merged)._asdict())


def read_usages(store: Store) -> list[Usage]:
    return [Usage(**read_json(path)) for path in sorted((store.manifests / "configs").glob("[0-9a-f]*.json"))]
