"""OpenTAD: (T, D) features, its annotation and class files, and the values for its config."""

from pathlib import Path

import numpy as np

from reelmill.exports.annotations import annotate, supervised
from reelmill.exports.selection import Selection
from reelmill.exports.timing import TimedFeatures
from reelmill.exports.writing import below, write_database, write_lines

# OpenTAD calls the test "validation".
SUBSETS = {"train": "training", "test": "validation", "validation": "held_out"}


def export(selection: Selection, folder: Path) -> None:
    features = TimedFeatures(selection)
    annotations = supervised(selection, annotate(selection, features.streams))
    names = selection.flat_names(list(annotations.videos))
    database = {}
    for sample_id, clip in features.clips(list(names)):
        video = annotations.videos[sample_id]
        rows = clip.joined
        frames = round(clip.duration_seconds * clip.fps)
        np.save(below(folder, f"features/{names[sample_id]}.npy"), rows)
        database[names[sample_id]] = {
            "subset": SUBSETS[video.role],
            # It takes the ratio of these two for the frame rate.
            "frame": frames,
            "duration": frames / clip.fps,
            "annotations": [{"segment": a.seconds(clip.duration_seconds), "label": a.label} for a in video.actions],
        }
    write_database(folder / "annotations.json", database)
    write_lines(folder / "category_idx.txt", annotations.classes)
    write_lines(folder / "features/missing_files.txt", [])
    values = {
        "annotation_path": str(selection.destination / "annotations.json"),
        "class_map": str(selection.destination / "category_idx.txt"),
        "data_path": f"{selection.destination / 'features'}/",
        "block_list": str(selection.destination / "features/missing_files.txt"),
        "feature_stride": features.timing.stride,
        "offset_frames": features.timing.window // 2,
        "in_channels": rows.shape[1],
        "num_classes": len(annotations.classes),
    }
    heading = "# Put these in place of the same settings of OpenTAD's THUMOS14 dataset and model configs."
    write_lines(folder / "config.py", [heading, *(f"{name} = {value!r}" for name, value in values.items())])
