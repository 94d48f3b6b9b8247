"""Labels in a CSV file."""

from pathlib import Path

from reelmill.errors import UserError
from reelmill.labels.entry import Entry, read_segment
from reelmill.split_names import split_in_name, split_name
from reelmill.tables import read_table

COLUMNS = {
    "video": ("video_id", "video_name", "video_path", "file", "filename", "file_name", "path", "clip", "id"),
    "label": ("labels", "class", "class_name", "category", "action"),
    "group": ("group_id", "subject"),
    "split": ("subset", "set", "partition", "train/test", "train_test"),
    "start": ("start_seconds", "start_time", "start_(s)", "t_start", "begin", "onset", "from"),
    "end": ("end_seconds", "end_time", "end_(s)", "t_end", "stop", "offset", "to"),
}


def recognises(path: Path) -> bool:
    return not path.is_dir()


def read(path: Path) -> list[Entry]:
    entries = []
    for line, cells in read_table(path, COLUMNS, required=("video", "label")):
        if ("start" in cells) != ("end" in cells):
            has, lacks = ("start", "end") if "start" in cells else ("end", "start")
            raise UserError(f'{path} has a column for the {has}, but none called "{lacks}". Add or rename one.')
        for column in ("video", "split"):
            if cells.get(column) == "":
                raise UserError(f"{path}:{line}: the {column} is empty. Fill it in, or remove the row.")
        split = split_name(cells["split"]) if "split" in cells else split_in_name(path.stem)
        place, times = f"{path}:{line}", (cells.get("start", ""), cells.get("end", ""))
        segment = read_segment(*times, place) if any(times) else None
        if segment and not cells["label"]:
            raise UserError(f"{place}: the segment has no label. Give it one, or leave its times empty too.")
        entries.append(Entry(cells["video"], cells["label"], cells.get("group") or None, split, place, segment=segment))
    return entries
