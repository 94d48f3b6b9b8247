"""A table of how long each sample lasts."""

import math
from collections.abc import Mapping
from pathlib import Path

from reelmill.errors import NotFoundError, UserError
from reelmill.labels.times import rate_in, read_seconds
from reelmill.labels.titles import FRAME_WORDS, PATTERNS, UNIT_WORDS, Pattern, unit_of
from reelmill.sources.lookup import SampleLookup
from reelmill.utils.tables import read_table, word_set

OF_A_VIDEO = UNIT_WORDS | word_set("video clip total n count time")
DURATION = Pattern("duration", word_set("duration durations dur length seconds"), OF_A_VIDEO - FRAME_WORDS)
FRAMES = Pattern("frames", word_set("frames frame nframes"), OF_A_VIDEO | word_set("duration length"))


def read_durations(path: Path, samples: Mapping[str, str]) -> dict[str, float]:
    """Seconds by id, for those that the table has. `samples` maps each id to its file's name."""
    table = read_table(path, lambda titles: _columns(titles).keys() >= {"video", "length"})
    if table is None:
        raise UserError(f"{path} has no header row with the columns video and duration (or frames and fps). Add one.")
    columns = _columns(table.titles)
    title = table.titles[columns["length"]]
    unit = unit_of(title) if FRAMES.rank(title) is None else "frames"
    lookup = SampleLookup(samples.items())
    durations: dict[str, float] = {}
    for place, cells in table.picked(columns):
        try:
            sample_id = lookup.find(cells["video"])
        except NotFoundError as error:
            raise UserError(f"{place}: {error}") from None
        if sample_id and cells["length"]:
            seconds = _seconds(cells, unit, place)
            if durations.setdefault(sample_id, seconds) != seconds:
                raise UserError(f'{place}: "{sample_id}" is listed above with another length. Keep one.')
    return durations


def _seconds(cells: dict[str, str], unit: str, place: str) -> float:
    fps = rate_in(cells.get("fps", ""))
    if unit == "frames" and not fps:
        raise UserError(f"{place}: the length is in frames, so it needs the rate. Give it in a column `fps`.")
    seconds = read_seconds(cells["length"], place, unit, fps)
    if not 0 < seconds < math.inf:
        raise UserError(f'{place}: a video cannot last "{cells["length"]}". Give its length, above 0.')
    return seconds


def _columns(titles: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    patterns = [("video", PATTERNS["video"]), ("fps", PATTERNS["fps"]), ("length", DURATION), ("length", FRAMES)]
    for role, pattern in patterns:
        ranks = {index: rank for index, title in enumerate(titles) if (rank := pattern.rank(title)) is not None}
        if ranks:
            columns.setdefault(role, min(ranks, key=ranks.__getitem__))
    return columns
