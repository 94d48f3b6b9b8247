"""W-TALC and CO2-Net: one pickled array of all features, matched to the annotations by position."""

from pathlib import Path

import numpy as np

from reelmill.exports.annotations import annotate
from reelmill.exports.selection import Selection
from reelmill.exports.timing import TimedFeatures
from reelmill.exports.writing import write_lines, write_ragged

# Their code knows the dataset by this name, and trains on "validation".
DATASET = "Thumos14reduced"
SUBSETS = {"train": b"validation", "test": b"test"}


def export(selection: Selection, folder: Path) -> None:
    features = TimedFeatures(selection)
    annotations = annotate(selection, features.streams, tuple(SUBSETS))
    names = selection.flat_names(list(annotations.videos), r"\s")
    rows = []
    durations = []
    for _, clip in features.snippets(list(names)):
        rows.append(clip.joined)
        durations.append(clip.duration_seconds)
    write_ragged(folder / f"{DATASET}-I3D-JOINTFeatures.npy", rows)

    (notes := folder / f"{DATASET}-Annotations").mkdir()
    videos = list(annotations.videos.values())
    np.save(notes / "videoname.npy", [name.encode(errors="replace") for name in names.values()])
    np.save(notes / "subset.npy", [SUBSETS[video.role] for video in videos])
    np.save(notes / "classlist.npy", [label.encode() for label in annotations.classes])
    np.save(notes / "duration.npy", np.array(durations)[:, None])
    segments = [[a.seconds(seconds) for a in v.actions] for v, seconds in zip(videos, durations, strict=True)]
    write_ragged(notes / "segments.npy", segments)
    write_ragged(notes / "labels.npy", [[action.label for action in video.actions] for video in videos])
    write_ragged(notes / "labels_all.npy", [video.labels for video in videos])
    # Their parser needs the two spaces.
    spans = ((names[each], span) for each in annotations.ids_in("test") for span in annotations.videos[each].ambiguous)
    write_lines(notes / "Ambiguous_test.txt", (f"{name}  {start} {end}" for name, (start, end) in spans))
    options = f"--dataset-name {DATASET} --num-class {len(annotations.classes)} --feature-size {rows[0].shape[1]}"
    write_lines(folder / "options.txt", [options])
