"""MS-TCN: (D, frames) features, and a class's name for every frame."""

import re
from pathlib import Path

import numpy as np

from reelmill.exports.annotations import Video, annotate, check_timed
from reelmill.exports.selection import Selection
from reelmill.exports.timing import TimedFeatures
from reelmill.exports.writing import below, write_lines

BACKGROUND = "background"


def export(selection: Selection, folder: Path) -> None:
    features = TimedFeatures(selection)
    window, stride, has_frames = features.timing
    if window != stride or (has_frames and stride != 1):
        raise features.refusal("one row a frame", "Set `window: 21, stride: 1, edges: center` in the features")
    annotations = annotate(selection, features.streams, ("train", "test"))
    check_timed(selection, annotations)
    names = selection.flat_names(list(annotations.videos), r"[.\s]")
    words = selection.distinct({label: re.sub(r"\s", "_", label) for label in annotations.classes}, "Rename one.")
    used: set[str] = set()
    for sample_id, clip in features.clips(list(names)):
        rows = clip.joined
        np.save(below(folder, f"features/{names[sample_id]}.npy"), np.ascontiguousarray(rows.T))
        labels = _by_row(annotations.videos[sample_id], (np.arange(len(rows)) + 0.5) * stride / clip.fps, words)
        write_lines(below(folder, f"groundTruth/{names[sample_id]}.txt"), labels)
        used.update(labels)
    numbered = enumerate(dict.fromkeys([*used & {BACKGROUND}, *words.values()]))
    write_lines(folder / "mapping.txt", (f"{number} {word}" for number, word in numbered))
    for role in ("train", "test"):
        write_lines(
            below(folder, f"splits/{role}.split1.bundle"), (f"{names[i]}.txt" for i in annotations.ids_in(role))
        )


def _by_row(video: Video, seconds: np.ndarray, words: dict[str, str]) -> list[str]:
    """Where segments overlap, the shorter one wins."""
    labels = np.full(len(seconds), BACKGROUND, object)
    for action in sorted(video.actions, key=lambda action: -np.diff(action.seconds(np.inf))[0]):
        labels[slice(*np.searchsorted(seconds, action.seconds(np.inf)))] = words[action.label]
    return labels.tolist()
