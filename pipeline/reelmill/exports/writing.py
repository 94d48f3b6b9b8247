"""Small files, as the other projects' old Pythons read them."""

import json
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from reelmill.errors import UserError


def below(folder: Path, name: str) -> Path:
    """A file's place, with its folders made. Ids and stage names come from users' files, and may hold anything."""
    if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
        raise UserError(f'"{name}" would lie outside the export\'s folder. Rename the sample or the stage.')
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Each ends with a newline. MS-TCN drops a last line that does not."""
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", "surrogateescape", "\n")


def write_database(path: Path, videos: dict[str, dict[str, Any]]) -> None:
    """ActivityNet's layout."""
    path.write_text(json.dumps({"version": "reelmill", "taxonomy": [], "database": videos}, indent=1))


class _PortablePickler(pickle.Pickler):
    """NumPy 2 pickles arrays by a private name that NumPy 1 lacks. The public constructor works in both."""

    def reducer_override(self, thing: Any) -> Any:
        return (np.ndarray, ((0,), "b"), thing.__reduce__()[2]) if isinstance(thing, np.ndarray) else NotImplemented


def write_pickle(file: IO[bytes], content: Any) -> None:
    _PortablePickler(file, protocol=4).dump(content)


def write_ragged(path: Path, items: list[Any]) -> None:
    """An .npy file of (items,) objects."""
    array = np.fromiter(items, object, len(items))
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        write_pickle(file, array)
