"""CoLA: one folder for each split and stream, its lists, and the values for its config."""

from pathlib import Path

import numpy as np

from reelmill.errors import UserError
from reelmill.exports.annotations import annotate
from reelmill.exports.selection import Selection
from reelmill.exports.timing import TimedFeatures
from reelmill.exports.writing import below, write_database, write_lines


def export(selection: Selection, folder: Path) -> None:
    features = TimedFeatures(selection)
    annotations = annotate(selection, features.streams, ("train", "test"))
    names = selection.flat_names(list(annotations.videos), r"[\r\n]|^\s|\s$")
    database = {}
    if len(features.streams) != 2:
        raise UserError("cola takes two stages, RGB and then flow. Name them: --stage rgb_i3d --stage flow_i3d")
    for sample_id, clip in features.snippets(list(names)):
        video = annotations.videos[sample_id]
        for stream, rows in zip(("rgb", "flow"), clip.rows, strict=True):
            np.save(below(folder, f"features/{video.role}/{stream}/{names[sample_id]}.npy"), rows)
        database[names[sample_id]] = {
            "subset": video.role,
            "duration": clip.duration_seconds,
            "annotations": [{"segment": a.seconds(clip.duration_seconds), "label": a.label} for a in video.actions],
        }
    write_database(folder / "gt.json", database)
    for role in ("train", "test"):
        write_lines(folder / f"split_{role}.txt", (names[sample_id] for sample_id in annotations.ids_in(role)))
    values = {
        "DATA_PATH": str(selection.destination),
        "GT_PATH": str(selection.destination / "gt.json"),
        "FEATS_DIM": clip.joined.shape[1],
        "NUM_CLASSES": len(annotations.classes),
        "CLASS_DICT": {label: number for number, label in enumerate(annotations.classes)},
    }
    heading = "# Append this to CoLA's core/config.py."
    write_lines(folder / "config.py", [heading, *(f"cfg.{name} = {value!r}" for name, value in values.items())])
