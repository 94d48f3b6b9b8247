"""What runs leave behind so that the store can be used without the videos or the weights.

Manifests are immutable and numbered. Nothing is ever appended or locked, so runs can share a store.
"""

import os
import re
import secrets
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from reelmill.sources.items import Item, Items
from reelmill.storage.cache import open_stored
from reelmill.store.layout import FORMAT_VERSION, Store, check_format
from reelmill.utils.ahead import in_threads
from reelmill.utils.files import (
    Stamp,
    damaged_record,
    files_below,
    json_digest,
    names_in,
    read_json,
    relative_place,
    threads_for,
    user_place,
    within_int64,
    write_json,
)
from reelmill.utils.npz import write_npz
from reelmill.weights import Identity

MANIFEST_NAME = re.compile(r"\d{6,}-[0-9a-f]{8}\.(json|npz)")


def _numbered(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[0-9]*") if path.suffix in (".json", ".npz"))


def _read(path: Path) -> dict[str, Any]:
    content = read_json(path)
    check_format(path, content["format_version"])
    return content


def _next_path(folder: Path, suffix: str) -> Path:
    number = max((int(path.name.partition("-")[0]) for path in _numbered(folder)), default=0) + 1
    return folder / f"{number:06d}-{secrets.token_hex(4)}{suffix}"


def _place(store: Store, folder: Path, written: str) -> str:
    """Tells apart the same words in two configs, and survives moving a project with its store."""
    return written if user_place(written).is_absolute() else relative_place(folder / written, store.root)


def _read_samples(path: Path) -> Items:
    if path.suffix == ".json":
        samples = _read(path)["samples"].items()
        return Items.of(
            {key: Item(name, content, Stamp(*within_int64(*stamp))) for key, (name, content, *stamp) in samples}
        )
    try:
        with open_stored(path) as file, np.load(file, allow_pickle=False) as columns:
            check_format(path, int(columns["format_version"]))
            ids, names = (_split(columns[name]) for name in ("ids", "names"))
            return Items(ids, names, columns["contents"], columns["stamps"])
    except (BadZipFile, ValueError, KeyError, EOFError, NotImplementedError) as error:
        raise damaged_record(path, error) from None


def _joined(texts: list[str]) -> np.ndarray:
    return np.frombuffer("\0".join([*texts, ""]).encode(errors="surrogatepass"), np.uint8)


def _split(column: np.ndarray) -> list[str]:
    return str(column.data, errors="surrogatepass").split("\0")[:-1]


def superseded_manifests(store: Store) -> list[Path]:
    """Of samples and of hashes: all but the latest of each source."""
    by_folder = defaultdict(list)
    for path in (path for area in ("samples", "hashes") for path in files_below(store.manifests / area)):
        if MANIFEST_NAME.fullmatch(path.name):
            by_folder[path.parent].append(path)
    return [path for paths in by_folder.values() for path in sorted(paths)[:-1]]


class SampleManifest:
    """Id -> file name, content hash and stamp, for one source."""

    def __init__(self, store: Store, folder: Path, entries: list[str], files: str, purpose: str = "samples") -> None:
        """`files` says which files count as samples. The purpose "hashes" only saves hashing them again."""
        self._parent = store.manifests / purpose
        self._words = json_digest([[os.path.normpath(entry) for entry in entries], files])[:12]
        self._place = json_digest([[_place(store, folder, entry) for entry in entries], files])[:12]

    def read(self, is_source_here: Callable[[], bool] = lambda: True) -> Items | None:
        """The latest one. A store that was moved away from its videos finds it by the config's words alone."""
        names = names_in(self._parent)
        own = [name for name in names if name.startswith(f"{self._place}-")]
        namesakes = [name for name in names if name.endswith(f"-{self._words}")]
        if not own and len(namesakes) == 1 and not is_source_here():
            own = namesakes
        latest = [path for name in own for path in _numbered(self._parent / name)[-1:]]
        return _read_samples(max(latest, key=lambda path: path.stat().st_mtime_ns)) if latest else None

    def write(self, items: Items) -> None:
        columns = {"ids": _joined(items.ids), "names": _joined(items.names), "contents": items.digests}
        columns |= {"stamps": items.stamps, "format_version": np.array(FORMAT_VERSION)}
        write_npz(_next_path(self._parent / f"{self._place}-{self._words}", ".npz"), columns)


@dataclass
class StageManifest:
    """Which weights a config's words stood for, and which key each recipe had."""

    store: Store
    folder: Path

    def __post_init__(self) -> None:
        self._weights: dict[str, dict[str, Identity]] = {}
        self._keys: dict[str, str] = {}
        paths = _numbered(self.store.manifests / "stages")
        for content in in_threads(_read, paths, threads_for(paths)):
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
            content = {"format_version": FORMAT_VERSION, "weights": weights, "keys": keys}
            write_json(_next_path(self.store.manifests / "stages", ".json"), content, None)
