"""ActionFormer: (T, D) features, its annotation file, and the values for its config."""

from pathlib import Path

import numpy as np
import yaml

from reelmill.exports.annotations import annotate, supervised
from reelmill.exports.selection import Selection
from reelmill.exports.timing import TimedFeatures
from reelmill.exports.writing import below, write_database


def export(selection: Selection, folder: Path) -> None:
    features = TimedFeatures(selection)
    annotations = supervised(selection, annotate(selection, features.streams))
    ids = list(annotations.videos)
    classes = annotations.classes
    database = {}
    names = selection.flat_names(ids)
    for sample_id, clip in features.clips(ids):
        video = annotations.videos[sample_id]
        rows = clip.joined
        np.save(below(folder, f"features/{names[sample_id]}.npy"), rows)
        actions = [
            {"segment": each.seconds(clip.duration_seconds), "label": each.label, "label_id": classes.index(each.label)}
            for each in video.actions
        ]
        database[names[sample_id]] = {
            "subset": video.split,
            "fps": clip.fps,
            "duration": clip.duration_seconds,
            "annotations": actions,
        }
    write_database(folder / "annotations.json", database)

    def splits(role: str) -> list[str]:
        return sorted({video.split for video in annotations.videos.values() if video.role == role})

    dataset = {
        "json_file": str(selection.destination / "annotations.json"),
        "feat_folder": str(selection.destination / "features"),
        "file_prefix": None,
        "file_ext": ".npy",
        "num_classes": len(classes),
        "input_dim": rows.shape[1],
        "feat_stride": features.timing.stride,
        "num_frames": features.timing.window,
        "default_fps": None,
    }
    config = {"dataset_name": "thumos", "train_split": splits("train"), "val_split": splits("test"), "dataset": dataset}
    heading = "# Put these in place of the same settings of ActionFormer's configs/thumos_i3d.yaml.\n"
    (folder / "config.yaml").write_text(heading + yaml.safe_dump(config, sort_keys=False))
