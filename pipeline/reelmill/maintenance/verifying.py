"""Finding damaged files, and setting them aside so that the next run makes them again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from joblib import Parallel, delayed

from reelmill.config import Config
from reelmill.errors import MachineError, StorageError, UserError
from reelmill.executors.resources import usable_cpus
from reelmill.maintenance.checking import damage_in, loose_files
from reelmill.storage.remote import REQUESTS_AT_ONCE, is_remote
from reelmill.store.layout import DAMAGED, Store
from reelmill.store.pack_files import Entry, indexes, read_index
from reelmill.store.pack_tables import FILE_NAME
from reelmill.store.setting_aside import set_aside
from reelmill.utils.ahead import in_threads
from reelmill.utils.progress import progress_bar, say
from reelmill.workspace.reader import Features

MIN_FILES_A_PROCESS = 500


@dataclass
class Verified:
    checked: int = 0
    # `stage: id`, or a path for what this config does not name -> what is wrong.
    damaged: dict[str, str] = field(default_factory=dict)


def verify(config: Config) -> Verified:
    """Every stream in the store, whichever config made it."""
    store = Store(config.store)
    result = Verified()
    store.check_exists()
    for key in store.stage_keys():
        folder = store.stage_folder(key)
        by_pack = indexes(folder, read_index)
        files: list[Path | Entry] = [*loose_files(folder), *(e for index in by_pack.values() for e in index.values())]
        damaged = _damaged_among(files, is_remote(folder))
        damaged |= {pack: "its index cannot be read" for pack, index in by_pack.items() if not index}
        result.checked += len(files)
        names = _names(config, key) if damaged else {}
        for file, reason in damaged.items():
            result.damaged[names.get(file.name.partition(".")[0], f"streams/{key}/{file.name}")] = reason
        try:
            set_aside(store, damaged, DAMAGED)
        except MachineError as error:
            say(f"The damaged files were not set aside, so a run will not repair them. {error}")
    return result


def _damaged_among(files: Sequence[Path | Entry], are_remote: bool) -> dict[Path | Entry, str]:
    processes = max(1, min(usable_cpus(), len(files) // MIN_FILES_A_PROCESS))
    damaged = {}
    try:
        with progress_bar([0] * len(files)) as advance:
            if are_remote:
                reasons = in_threads(damage_in, files, REQUESTS_AT_ONCE)
            else:
                reasons = Parallel(processes, return_as="generator")(map(delayed(damage_in), files))
            for file, reason in zip(files, reasons, strict=True):
                if reason or not FILE_NAME.fullmatch(file.name):
                    damaged[file] = reason or "its name is wrong"
                advance(0)
    except StorageError:
        raise
    except OSError as error:
        raise MachineError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return damaged


def _names(config: Config, key: str) -> dict[str, str]:
    """By content."""
    features = Features(config)
    names = dict[str, str]()
    for stage in features:
        with suppress(UserError):
            if features[stage].key == key:
                names |= {item.content: f"{stage}: {sample_id}" for sample_id, item in features[stage].samples.items()}
    return names
