"""PYSKL: one pickle of every frame's keypoints, in the video's own pixels."""

from pathlib import Path

import numpy as np

from reelmill.errors import UserError
from reelmill.exports.annotations import annotate, class_numbers
from reelmill.exports.selection import Selection
from reelmill.exports.writing import write_lines, write_pickle
from reelmill.store.stream import Stream


def export(selection: Selection, folder: Path) -> None:
    streams = selection.one_stream(["pose"])
    frame = streams.type.frame
    if frame and selection.config.stages[frame.stage].input:
        raise UserError(
            f"pyskl needs joints in the video's own pixels, but those of {streams.name} are in the pictures of "
            f"{frame.stage}. Give it a `decode` stage as its input."
        )
    annotations = annotate(selection, [streams])
    names = selection.flat_names(list(annotations.videos))
    numbers = class_numbers(selection, annotations)
    items = [
        {"frame_dir": name, "label": numbers[sample_id], **_keypoints(streams[sample_id], sample_id)}
        for sample_id, name in selection.each(names.items(), len(names))
    ]
    roles = ("train", "validation", "test")
    split = {role: [names[each] for each in annotations.ids_in(role)] for role in roles if annotations.ids_in(role)}
    with (folder / "annotations.pkl").open("wb") as file:
        write_pickle(file, {"split": split, "annotations": items})
    write_lines(folder / "classes.txt", annotations.all_classes)


def _keypoints(stream: Stream, sample_id: str) -> dict[str, object]:
    source = stream.provenance["source"]
    if len(stream) != source.get("native_frames", len(stream)):
        raise UserError(
            f'pyskl needs every frame, but "{sample_id}" has {len(stream)} rows for {source["native_frames"]} frames. '
            "Remove `fps` from the decode stage that feeds the pose, and run again."
        )
    width, height = source.get("native_size", source["frame_size"])
    # (people, T, joints, 3), without the slots that nobody ever took.
    people = stream.data.swapaxes(0, 1)
    people = people[people.any(axis=(1, 2, 3)) | ((np.arange(len(people)) == 0) & ~people.any())]
    return {
        "total_frames": len(stream),
        "img_shape": (height, width),
        "original_shape": (height, width),
        "keypoint": (people[..., :2] * np.divide((width, height), source["frame_size"])).astype(np.float16, order="C"),
        "keypoint_score": people[..., 2].astype(np.float16, order="C"),
    }
