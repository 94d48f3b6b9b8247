"""mmaction2's raw frames: a JPEG for each frame, and two grey ones for each pair's flow."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from reelmill.executors.resources import usable_cpus
from reelmill.exports.annotations import annotate, class_numbers
from reelmill.exports.selection import Selection
from reelmill.exports.writing import below, write_lines
from reelmill.operators import Operator
from reelmill.streams import Rows
from reelmill.utils.ahead import read_ahead
from reelmill.workspace.source_rows import source_rows

# mmaction2 codes flow within this bound, in frames with this short side.
BOUND_PIXELS = 20
SHORT_SIDE = 256
BLOCKS_AHEAD = 2
QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 95]


def export(selection: Selection, folder: Path) -> None:
    flow = selection.one_stream(["flow"])
    annotations = annotate(selection, [flow])
    numbers = class_numbers(selection, annotations)
    # Its list files are split at spaces.
    names = selection.distinct({each: "_".join(each.split()) for each in annotations.videos}, "Rename one.")
    videos = source_rows(
        selection.config, str(selection.config.stages[flow.name].input), {i: flow.samples[i] for i in names}
    )
    threads = usable_cpus()
    frame_counts = {}
    for sample_id, blocks in selection.each(videos, len(names)):
        place = below(folder, f"frames/{names[sample_id]}/img").parent
        bound = _bound_pixels(selection.config.stages[flow.name].operator, flow[sample_id].shape[1:])
        _write_all(blocks, partial(_write_frame, place), threads)
        # The last row only repeats the one before.
        _write_all(flow[sample_id][:-1].blocks(), partial(_write_flow, place, bound), threads)
        frame_counts[sample_id] = len(flow[sample_id])
    for role in {video.role for video in annotations.videos.values()}:
        for kind, fewer in (("rgb", 0), ("flow", 1)):
            lines = (f"{names[i]} {frame_counts[i] - fewer} {numbers[i]}" for i in annotations.ids_in(role))
            write_lines(folder / f"{role}_{kind}.txt", lines)
    write_lines(folder / "classes.txt", annotations.all_classes)
    common = {
        "type": "RawframeDataset",
        "data_prefix": {"img": str(selection.destination / "frames")},
        "start_index": 1,
    }
    rgb_values = common | {"modality": "RGB", "filename_tmpl": "img_{:05}.jpg"}
    flow_values = common | {"modality": "Flow", "filename_tmpl": "flow_{}_{:05}.jpg"}
    heading = "# For mmaction2's datasets. `ann_file` is one of the lists beside this file."
    write_lines(folder / "config.py", [heading, f"rgb = {rgb_values!r}", f"flow = {flow_values!r}"])


def _bound_pixels(operator: Operator, row_shape: tuple[int, ...]) -> float:
    """Larger frames get the codes that they would have at the usual size, as far as their flow reaches."""
    in_proportion = BOUND_PIXELS * min(row_shape[:2]) / SHORT_SIDE
    return max(BOUND_PIXELS, min(in_proportion, operator.int8_bound(row_shape) or in_proportion))


def _write_all(blocks: Iterator[Rows], write: Callable[[int, np.ndarray], None], threads: int) -> None:
    """Rows are numbered from 1."""
    number = 1
    with ThreadPoolExecutor(threads) as pool, closing(read_ahead(blocks, BLOCKS_AHEAD)) as arriving:
        for rows in arriving:
            list(pool.map(write, range(number, number + len(rows)), rows.data))
            number += len(rows)


def _write_frame(place: Path, number: int, frame: np.ndarray) -> None:
    _write_jpeg(place / f"img_{number:05}.jpg", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))


def _write_flow(place: Path, bound: float, number: int, field: np.ndarray) -> None:
    codes = (255 * (field.clip(-bound, bound) + bound) / (2 * bound)).round().astype(np.uint8)
    for axis, plane in zip("xy", cv2.split(codes), strict=True):
        _write_jpeg(place / f"flow_{axis}_{number:05}.jpg", plane)


def _write_jpeg(path: Path, image: np.ndarray) -> None:
    # OpenCV's own writing reports a full disk only by its return value.
    path.write_bytes(cv2.imencode(".jpg", image, QUALITY)[1].tobytes())
