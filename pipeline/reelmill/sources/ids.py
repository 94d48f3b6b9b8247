"""Giving each file an id."""

import os
import posixpath
import unicodedata
from collections import Counter

from reelmill.errors import UserError
from reelmill.sources.discovery import FoundFile
from reelmill.utils.split_names import split_in_name


def normalised(name: str) -> str:
    """One spelling for a path, whichever system wrote it."""
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def assign_ids(files: list[FoundFile]) -> dict[str, FoundFile]:
    """An id is the name without its extension. Files that would share one gain their source's name, or keep it."""
    distinct: dict[tuple[object, ...], FoundFile] = {}
    for file in reversed(files):
        distinct[os.path.normpath(file.path), file.member, file.packed and file.name] = file
    files = list(reversed(distinct.values()))
    names = [normalised(file.name) for file in files]
    uses = Counter(names)
    sources = {file.source for file in files}
    # With `videos: [train, test]`, the sources' names are the split, and must not be lost.
    keeps_source = len(sources) > 1 and all(map(split_in_name, sources))
    for index, file in enumerate(files):
        lacks_split = keeps_source and not names[index].startswith(f"{file.source}/")
        if uses[names[index]] > 1 or lacks_split:
            names[index] = f"{file.source}/{names[index]}"
    stems = [posixpath.splitext(name)[0] for name in names]
    # The names count too: a.mp4.avi must not take the id of an a.mp4 that keeps its extension.
    uses = Counter(stems)
    uses.update(name for name, stem in zip(names, stems, strict=True) if uses[stem] > 1)
    by_id: dict[str, FoundFile] = {}
    for file, name, stem in zip(files, names, stems, strict=True):
        sample_id = stem if uses[stem] == 1 else name
        if sample_id in by_id:
            raise UserError(
                f'{by_id[sample_id].path} and {file.path} would both have the id "{sample_id}". '
                "Rename one, or name a folder that holds both."
            )
        by_id[sample_id] = file
    return dict(sorted(by_id.items()))
