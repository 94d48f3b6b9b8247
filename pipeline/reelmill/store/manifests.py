"""What runs leave behind so that the store can be used without the videos or the weights.

Manifests are immutable and numbered. Nothing is ever appended or locked, so runs can share a store.
"""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reelmill.sources.catalog import Item
from reelmill.store.layout import FORMAT_VERSION, Store, check_format
from reelmill.utils.files import Stamp, json_digest, read_json, user_path, write_json
from reelmill.weights import Identity


def _numbered(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.json"))


def _read(path: Path) -> dict[str, Any]:
    content = read_json(path)
    check_format(path, content["format_version"])
    return content


def _add(folder: Path, content: dict[str, Any]) -> None:
    number = max((int(path.name.partition("-")[0]) for path in _numbered(folder)), default=0) + 1
    write_json(
        folder / f"{number:06d}-{secrets.token_hex(4)}.json", {"format_version": FORMAT_VERSION, **content}, None
    )


def _place(store: Store, folder: Path, written: str) -> str:
    """Tells apart the same words in two configs, and survives moving a project with its store."""
    return written if user_path(written).is_absolute() else os.path.relpath(folder / written, store.root)


class SampleManifest:
    """Id -> file name, content hash and stamp, for one source."""

    def __init__(self, store: Store, folder: Path, entries: list[str], files: str, purpose: str = "samples") -> None:
        """`files` says which files count as samples. The purpose "hashes" only saves hashing them again."""
        self._parent = store.manifests / purpose
        self._words = json_digest([[os.path.normpath(entry) for entry in entries], files])[:12]
        self._place = json_digest([[_place(store, folder, entry) for entry in entries], files])[:12]

    def read(self, is_source_here: bool) -> dict[str, Item] | None:
        """The latest one. A store that was moved away from its videos finds it by the config's words alone."""
        folders = list(self._parent.glob(f"{self._place}-*"))
        if not folders and not is_source_here and len(namesakes := list(self._parent.glob(f"*-{self._words}"))) == 1:
            folders = namesakes
        latest = [path for folder in folders for path in _numbered(folder)[-1:]]
        if not latest:
            return None
        samples = _read(max(latest, key=lambda path: path.stat().st_mtime_ns))["samples"]
        return {key: Item(name, content, Stamp(*stamp)) for key, (name, content, *stamp) in samples.items()}

    def write(self, items: dict[str, Item]) -> None:
        samples = {key: [item.name, item.content, *item.stamp] for key, item in items.items()}
        _add(self._parent / f"{self._place}-{self._words}", {"samples": samples})


@dataclass
class StageManifest:
    """Which weights a config's words stood for, and which key each recipe had."""

    store: Store
    folder: Path

    def __post_init__(self) -> None:
        self._weights: dict[str, dict[str, Identity]] = {}
        self._keys: dict[str, str] = {}
        for content in map(_read, _numbered(self.store.manifests / "stages")):
            self._keys |= content["keys"]
            for label, places in content["weights"].items():
                self._weights.setdefault(label, {}).update(places)

    def identity(self, label: str) -> Identity | None:
        places = self._weights.get(label, {})
        is_unambiguous = len({identity["id"] for identity in places.values()}) == 1
        return places.get(_place(self.store, self.folder, label)) or (
            next(iter(places.values())) if is_unambiguous else None
        )

    def key(self, recipe_id: str) -> str | None:
        return self._keys.get(recipe_id)

    def update(self, identities: dict[str, Identity], keys: dict[str, str]) -> None:
        weights = {label: {_place(self.store, self.folder, label): identity} for label, identity in identities.items()}
        is_news = any(not places.items() <= self._weights.get(label, {}).items() for label, places in weights.items())
        if is_news or not keys.items() <= self._keys.items():
            _add(self.store.manifests / "stages", {"weights": weights, "keys": keys})
