"""Finding what a store no longer needs. Only files with reelmill's own names, in its own places, ever count."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from reelmill.config import Config
from reelmill.errors import UserError
from reelmill.maintenance.checking import loose_files
from reelmill.maintenance.users import forgotten_usages, models_in_use, users_by_key
from reelmill.store.layout import DAMAGED, DIGEST, OUTDATED, Store
from reelmill.store.leases import leases, remove_dead_runs
from reelmill.store.manifests import superseded_manifests
from reelmill.store.pack_files import PACK_NAME, packs_in
from reelmill.store.pack_tables import FILE_NAME
from reelmill.store.segment_files import SEGMENT_NAME
from reelmill.store.stream_file import open_stream
from reelmill.train.saved.folder import RECORD, is_saved
from reelmill.utils.files import TEMPORARY_NAME, files_below, names_in, remove_files, remove_if_empty

# Commands that hold no lease also write a small file now and then.
MIN_TEMPORARY_SECONDS = 60
MODEL_FOLDER = re.compile(r".+-[0-9a-f]{10}")
FIT_FILE = re.compile(r"[0-9a-f]{64}\.(safetensors|(\w+\.)?partial)|.+-[0-9a-f]{8}\.csv")


@dataclass(frozen=True)
class Garbage:
    what: str
    files: int
    size_bytes: int


@dataclass
class Collected:
    stale: list[Garbage] = field(default_factory=list)
    # A stage that this config does not use -> who does.
    kept: dict[str, list[str]] = field(default_factory=dict)
    deleted: bool = False


def collect(config: Config, delete: bool = False, forget: Sequence[Path] = (), models: bool = False) -> Collected:
    store = Store(config.store)
    result = Collected(deleted=delete)
    store.check_exists()
    # Before their users are looked up, so that a stage that starts meanwhile is not among them.
    keys = store.stage_keys()
    forgotten = forgotten_usages(config, forget)
    users = users_by_key(config, forgotten)
    found = dict[str, list[Path]]()
    stale_keys = {}
    for key in keys:
        title = f"{_describe(store, key)} ({key[:12]})"
        if key not in users:
            found[title] = _stage_files(store, key)
            stale_keys[title] = key
        elif str(config.path) not in users[key]:
            result.kept[title] = users[key]
    idle = [key for key in keys if key in users and "a running job" not in users[key]]
    found["segments of finished streams"] = [path for key in idle for path in _parts(store, key, only_finished=True)]
    found["temporary, damaged and outdated files"] = list(_leftovers(store))
    found["earlier lists of samples"] = superseded_manifests(store)
    if models:
        found |= _old_models(store, models_in_use(config, forgotten))
    dead = [lease.folder for lease in leases(store) if not lease.is_alive]
    unfinished = [path for folder in dead for path in files_below(folder)]
    for what, paths in (found | {"unfinished files of killed runs": unfinished}).items():
        if paths:
            result.stale.append(Garbage(what, len(paths), sum(map(_size_bytes, paths))))
    if delete:
        with store.writing():
            for what, paths in found.items():
                # Listing a large store takes minutes, and someone may have begun to use the stage since.
                if what in stale_keys and (late := users_by_key(config, forgotten).get(stale_keys[what])):
                    result.stale = [each for each in result.stale if each.what != what]
                    result.kept[what] = late
                else:
                    _delete(store, paths)
            _delete(store, [usage.path(store) for usage in forgotten])
            remove_dead_runs(store, config.scratch)
    return result


def _describe(store: Store, key: str) -> str:
    with suppress(UserError, ValueError):
        recipe = open_stream(store.stream(key, min(store.contents(key).stored))).recipe
        return " > ".join(step["op"] for step in recipe)
    return "an unfinished stage"


def _stage_files(store: Store, key: str) -> list[Path]:
    folder = store.stage_folder(key)
    if folder.is_symlink():
        return []
    failures = loose_files(store.root / "failures" / key)
    notes = (store.manifests / "revisions" / key).glob("[0-9]*-*.json")
    return [*loose_files(folder), *packs_in(folder), *failures, *notes, *_parts(store, key, only_finished=False)]


def _parts(store: Store, key: str, only_finished: bool) -> Iterator[Path]:
    for content in filter(DIGEST.fullmatch, names_in(store.root / "parts" / key)):
        folder = store.segments_folder(key, content)
        if not folder.is_symlink() and (not only_finished or store.is_done(key, content)):
            yield from (folder / name for name in names_in(folder) if SEGMENT_NAME.fullmatch(name))


def _leftovers(store: Store) -> Iterator[Path]:
    oldest_run = min((lease.started for lease in leases(store) if lease.is_alive), default=time.time())
    for area in ("streams", "parts", "failures", "manifests", "logs", "models"):
        for path in files_below(store.root / area):
            original = path.name.removesuffix(DAMAGED).removesuffix(OUTDATED)
            if original != path.name and (FILE_NAME.fullmatch(original) or PACK_NAME.fullmatch(original)):
                yield path
            elif TEMPORARY_NAME.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < oldest_run - MIN_TEMPORARY_SECONDS:
                        yield path


def _old_models(store: Store, in_use: set[str]) -> dict[str, list[Path]]:
    if any(lease.is_alive for lease in leases(store)):
        raise UserError("A job is at work in the store, and may need its fits. Use --models when it has ended.")
    found = {}
    for folder in (store.models / name for name in sorted(names_in(store.models)) if MODEL_FOLDER.fullmatch(name)):
        if folder.name not in in_use and not folder.is_symlink() and is_saved(folder):
            # The record goes first, so that a half-deleted folder does not pass for a model.
            found[f"the model {folder.name}"] = sorted(files_below(folder), key=lambda path: path.name != RECORD)
    cached = (path for folder in (store.fits, store.curves) for path in files_below(folder))
    return found | {"cached fits and their curves": [path for path in cached if FIT_FILE.fullmatch(path.name)]}


def _size_bytes(path: Path) -> int:
    try:
        return path.lstat().st_size
    except FileNotFoundError:
        return 0


def _delete(store: Store, paths: list[Path]) -> None:
    remove_files(paths)
    folders = {folder for parent in {path.parent for path in paths} for folder in (parent, parent.parent)}
    remove_if_empty(*sorted(folders - {store.root}, reverse=True))
