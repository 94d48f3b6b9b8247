"""Labels in a CSV file."""

from pathlib import Path

from reelmill.errors import UserError
from reelmill.labels.entry import Entry, split_name
from reelmill.tables import read_table

COLUMNS = {
    "video": ("video_id", "video_name", "video_path", "file", "filename", "file_name", "path", "clip", "id"),
    "label": ("labels", "class", "class_name", "category", "action"),
    "group": ("group_id", "subject"),
    "split": ("subset", "set"),
}


def read_csv_labels(path: Path) -> list[Entry]:
    entries = []
    for line, cells in read_table(path, COLUMNS, required=("video", "label")):
        for column in ("video", "label", "split"):
            if cells.get(column) == "":
                raise UserError(f"{path}:{line}: the {column} is empty. Fill it in, or remove the row.")
        split = split_name(cells["split"]) if "split" in cells else None
        entries.append(Entry(cells["video"], cells["label"], cells.get("group") or None, split, f"{path}:{line}"))
    return entries
