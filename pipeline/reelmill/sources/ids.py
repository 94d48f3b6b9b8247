"""Giving each file an id."""

import os
import posixpath
import unicodedata
from collections import Counter
from itertools import pairwise

from reelmill.errors import UserError
from reelmill.sources.discovery import FoundFile
from reelmill.storage.web import WebPath
from reelmill.utils.split_names import split_in_name


def normalised(name: str) -> str:
    """One spelling for a path, whichever system wrote it."""
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def assign_ids(files: list[FoundFile]) -> tuple[list[str], list[FoundFile]]:
    """The ids in order, and their files.

    An id is the name without its extension. Files that would share one gain their source's name, or keep it.
    """
    if not _are_of_one_walk(files):
        files = _distinct(files)
    names = _unambiguous_names(files)
    ids = [posixpath.splitext(name)[0] for name in names]
    if len(set(ids)) < len(ids):
        ids = _with_extensions_where_needed(ids, names)
    order = sorted(range(len(ids)), key=ids.__getitem__)
    for first, second in pairwise(order):
        if ids[first] == ids[second]:
            raise UserError(
                f'{files[first].path} and {files[second].path} would both have the id "{ids[first]}". '
                "Rename one, or name a folder that holds both."
            )
    return [ids[row] for row in order], [files[row] for row in order]


def _are_of_one_walk(files: list[FoundFile]) -> bool:
    return all(file.is_below and file.place is files[0].place for file in files)


def _distinct(files: list[FoundFile]) -> list[FoundFile]:
    distinct: dict[tuple[object, ...], FoundFile] = {}
    for file in files:
        whole_path = f"{file.place}/{file.name}" if file.is_below else str(file.place)
        origin = file.place.origin if isinstance(file.place, WebPath) else None
        distinct.setdefault((os.path.normpath(whole_path), origin, file.member, file.packed and file.name), file)
    return list(distinct.values())


def _unambiguous_names(files: list[FoundFile]) -> list[str]:
    # The same string twice takes no more memory.
    names = [file.name if (name := normalised(file.name)) == file.name else name for file in files]
    sources = {file.source for file in files}
    # With `videos: [train, test]`, the sources' names are the split, and must not be lost.
    keeps_source = len(sources) > 1 and all(map(split_in_name, sources))
    if not keeps_source and len(set(names)) == len(names):
        return names
    uses = Counter(names)
    for index, file in enumerate(files):
        lacks_split = keeps_source and not names[index].startswith(f"{file.source}/")
        if uses[names[index]] > 1 or lacks_split:
            names[index] = f"{file.source}/{names[index]}"
    return names


def _with_extensions_where_needed(stems: list[str], names: list[str]) -> list[str]:
    # The names count too: a.mp4.avi must not take the id of an a.mp4 that keeps its extension.
    uses = Counter(stems)
    uses.update(name for name, stem in zip(names, stems, strict=True) if uses[stem] > 1)
    return [stem if uses[stem] == 1 else name for name, stem in zip(names, stems, strict=True)]
