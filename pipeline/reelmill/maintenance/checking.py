"""Listing a stage's files, and reading one through its checksums."""

import json
from pathlib import Path
from typing import IO

from reelmill.errors import DamagedStreamError
from reelmill.store.layout import FILE_NAME
from reelmill.store.packs import Entry
from reelmill.store.stream_file import open_hdf5
from reelmill.utils.files import names_in

BLOCK_CHUNKS = 64


def loose_files(folder: Path) -> list[Path]:
    """Those that reelmill made in a stage's folder of streams or of failures."""
    groups = [folder / name for name in sorted(names_in(folder)) if len(name) == 2 and (folder / name).is_dir()]
    files = []
    for group in groups:
        if group.is_symlink():
            continue
        for name in sorted(names_in(group)):
            if FILE_NAME.fullmatch(name) and name.startswith(group.name):
                files.append(group / name)
    return files


def damage_in(file: Path | Entry) -> str | None:
    """What is wrong with it. A file that has just been packed or joined is gone, and not damaged."""
    try:
        with file.open("rb") if isinstance(file, Path) else file.open() as raw:
            if file.name.endswith(".json"):
                json.load(raw)
            else:
                _read_through(Path(file.name), raw)
    except FileNotFoundError:
        return None
    except DamagedStreamError as error:
        return str(error.args[1])
    except (ValueError, OSError) as error:
        if getattr(error, "errno", None):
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
