"""Listing a stage's files, and reading one through its checksums."""

import json
from operator import attrgetter
from pathlib import Path
from typing import IO

from reelmill.errors import DamagedStreamError, StorageError
from reelmill.storage.cache import open_stored
from reelmill.store.pack_files import Entry
from reelmill.store.pack_tables import FILE_NAME
from reelmill.store.stream_file import open_hdf5
from reelmill.utils.files import files_below

BLOCK_CHUNKS = 64


def loose_files(folder: Path) -> list[Path]:
    """Those that reelmill made in a stage's folder of streams or of failures."""
    files = (path for path in files_below(folder) if FILE_NAME.fullmatch(path.name))
    own = [path for path in files if str(path) == f"{folder}/{path.name[:2]}/{path.name}"]
    return sorted(own, key=attrgetter("name"))


def damage_in(file: Path | Entry) -> str | None:
    """What is wrong with it. A file that has just been packed or joined is gone, and not damaged."""
    try:
        with open_stored(file) if isinstance(file, Path) else file.open() as raw:
            if file.name.endswith(".json"):
                json.load(raw)
            else:
                _read_through(Path(file.name), raw)
    except FileNotFoundError:
        return None
    except DamagedStreamError as error:
        return str(error.args[1])
    except (ValueError, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, StorageError):
            raise
        return str(error)
    return None


def _read_through(path: Path, raw: IO[bytes]) -> None:
    with open_hdf5(path, raw) as file:
        json.loads(file.attrs["recipe"])
        source = json.loads(file.attrs["provenance"]).get("source", {})
        if source.get("content", path.stem) != path.stem:
            raise ValueError("it holds another file's stream")
        for dataset in (file[name] for name in {"data", "start_seconds", "end_seconds", "padded", *file}):
            dict(dataset.attrs)
            step = BLOCK_CHUNKS * dataset.chunks[0]
            for row in range(0, len(dataset), step):
                dataset[row : row + step]
