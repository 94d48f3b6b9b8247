"""ActivityNet's JSON: `database` -> video -> `subset`, `duration` and `annotations`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reelmill.errors import UserError
from reelmill.labels.entry import Entry
from reelmill.labels.times import read_segment
from reelmill.utils.files import read_text
from reelmill.utils.split_names import split_name
from reelmill.utils.tables import MAX_MEGABYTES


def recognises(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def read_section(path: Path, name: str) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path, MAX_MEGABYTES))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(content, dict) or not isinstance(content.get(name), dict):
        raise UserError(f'{path} has no "{name}" of videos, as ActivityNet\'s layout does. Is it the right file?')
    return content[name]


def read(path: Path) -> Iterator[Entry]:
    """A subset without any annotation has its labels withheld, and is left out. Its files are called `v_ID` or `ID`."""
    entries = []
    for video, about in read_section(path, "database").items():
        place = f"{path}: {video}"
        try:
            split = split_name(about["subset"].strip()) if "subset" in about else None
            duration = float(about["duration"]) if about.get("duration") else None
            labelled = [(str(each["label"]).strip(), *each["segment"]) for each in about["annotations"]]
            found: list[tuple[str, Any]] = [(label, read_segment(start, end, place)) for label, start, end in labelled]
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UserError(
                f'{place}: expected "annotations", each with a "label" and a "segment" of two times.'
            ) from None
        alias = video.removeprefix("v_") if video.startswith("v_") else f"v_{video}"
        entries += [
            Entry(video, label, None, split, place, alias, segment, duration)
            for label, segment in found or [("", None)]
        ]
    annotated = {entry.split for entry in entries if entry.label}
    return (entry for entry in entries if entry.split in annotated)
