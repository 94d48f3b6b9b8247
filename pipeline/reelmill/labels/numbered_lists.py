"""Finding the lists of a benchmark that has several numbered splits."""

import re
from pathlib import Path


def lists_by_number(path: Path, list_name: re.Pattern[str]) -> dict[int, Path]:
    """One list of each split that this folder, pattern or file names. `list_name` has a group called "number"."""
    files = path.iterdir() if path.is_dir() else [path, *path.parent.glob(path.name)]
    return {int(match["number"]): file for file in sorted(files) if (match := list_name.fullmatch(file.name))}
