"""Labels without a header, as SlowFast and mmaction2 list them: a path and then a class on each line."""

import posixpath
import re
from pathlib import Path

from reelmill.errors import UserError
from reelmill.labels.entry import Entry
from reelmill.utils.file_kinds import VIDEO_SUFFIXES
from reelmill.utils.files import read_text
from reelmill.utils.tables import MAX_MEGABYTES, MAX_ROWS_ABOVE_HEADER

SUFFIXES = "|".join(re.escape(suffix) for suffix in sorted({*VIDEO_SUFFIXES, ".npy", ".npz", ".csv", ".pkl", ".wav"}))
SEPARATOR = r'"?(?: ?[,;|] ?| )"?'
# A path may hold spaces. It ends with its extension, or else before the numbers that end the line.
WITH_SUFFIX = re.compile(rf'"?(.+?(?:{SUFFIXES})){SEPARATOR}(.+?)"?[,;]*', re.IGNORECASE)
WITH_NUMBER = re.compile(rf'"?([^,;|]+?){SEPARATOR}(\d+(?:[ ,]\d+)*)"?[,;]*')


def read(path: Path) -> list[Entry]:
    """Empty for a file of another kind."""
    lines = []
    for number, line in enumerate(read_text(path, MAX_MEGABYTES).splitlines(), 1):
        words = line.split()
        if words[:1] != ["#"]:
            # Tabs part columns, as commas do.
            lines.append((number, re.sub(r"\s+", " ", re.sub(r"\s*\t\s*", ";", line.strip()))))
    lines = [(number, line) for number, line in lines if line.strip(",; ")]
    with_suffix = sum(bool(WITH_SUFFIX.fullmatch(line)) for _, line in lines)
    pattern = WITH_SUFFIX if 2 * with_suffix >= len(lines) else WITH_NUMBER
    entries: list[Entry] = []
    for number, line in lines:
        place = f"{path}:{number}"
        match = pattern.fullmatch(line)
        if not match:
            lacks_class = with_suffix and re.search(rf"({SUFFIXES})\W*$", line, re.IGNORECASE)
            if entries or lacks_class:
                raise UserError(f"{place}: expected a video and then its class, as on the other lines.")
            # A title may stand above the list. A row of several cells is a header that was not understood.
            if number > MAX_ROWS_ABOVE_HEADER or re.search(r"\w[,;|]\w", line):
                return []
            continue
        video, label = match.groups()
        if re.search(r"[,;|]|\d ", label) or re.search(r" ([\d.]+|train|val|test)$", label):
            raise UserError(
                f'{place}: "{label}" after {posixpath.basename(video)} is more than one class. '
                "Add a header row that names the columns, such as: video,label,start,end"
            )
        entries.append(Entry(video, label, None, None, place))
    return entries
