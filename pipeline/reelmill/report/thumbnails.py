"""A few small frames of parts of videos, if the videos are at hand.

They are made in a process of its own, so that a slow archive or a crashing decoder cannot cost the page.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reelmill.config import Config
from reelmill.config.stages import chain_to
from reelmill.errors import UserError
from reelmill.streams import Rows
from reelmill.train.results import Excerpt
from reelmill.utils.files import atomically
from reelmill.workspace.reader import Features
from reelmill.workspace.samples import Collections
from reelmill.workspace.source_rows import source_rows

MAX_SECONDS = 20
HEIGHT = 96
# Where in an excerpt its frames lie.
SHARES = np.array([1, 3, 5]) / 6


class Order(NamedTuple):
    config: Config
    # The stage whose samples they are, and the one that decodes its videos.
    stage: str
    source: str
    excerpts: Sequence[Excerpt]
    folder: Path


def thumbnails(config: Config, stages: Sequence[str], excerpts: Sequence[Excerpt]) -> dict[Excerpt, bytes]:
    """JPEG files, of those that could be made in time."""
    sources = {stage: chain_to(stage, config.stages)[0] for stage in stages}
    stage = next((name for name, source in sources.items() if source.operator.gives in ("frames", "depth")), None)
    if stage is None or not excerpts:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        # Whatever it unpacks is then deleted with the folder.
        tidy = replace(config, run=config.run.model_copy(update={"scratch": folder}))
        order = pickle.dumps(Order(tidy, stage, sources[stage].name, excerpts, Path(folder)))
        command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.carry_out_order()"]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, input=order, capture_output=True, timeout=MAX_SECONDS, check=False)
        return {excerpts[int(path.stem)]: path.read_bytes() for path in Path(folder).glob("*.jpg")}


def carry_out_order() -> None:
    order: Order = pickle.load(sys.stdin.buffer)
    streams = Features(order.config)[order.stage]
    at_hand = {item.content for item in Collections(order.config).of(order.source).catalog.items.values() if item.path}
    moments: dict[str, dict[int, np.ndarray]] = {}
    for number, (video, span) in enumerate(order.excerpts):
        if video in streams.samples and streams.samples[video].content in at_hand:
            start, end = span or (0, streams.duration_seconds(video) or 0)
            moments.setdefault(video, {})[number] = start + SHARES * (end - start)
    items = {video: streams.samples[video] for video in moments}
    for video, blocks in source_rows(order.config, order.source, items):
        with suppress(UserError):
            _write_strips(blocks, moments[video], order.folder)


def _write_strips(blocks: Iterator[Rows], moments: dict[int, np.ndarray], folder: Path) -> None:
    """`moments` are by the number of the excerpt. The video is read once, up to the last of them."""
    import cv2

    frames: dict[int, list[np.ndarray]] = {number: [] for number in moments}
    for rows in blocks:
        for number, own in list(frames.items()):
            for row in np.searchsorted(rows.end_seconds, moments[number][len(own) :]):
                if row < len(rows.data):
                    height, width = rows.data[row].shape[:2]
                    size = (max(round(HEIGHT * width / height), 1), HEIGHT)
                    own.append(cv2.resize(rows.data[row], size, interpolation=cv2.INTER_AREA))
            if len(own) == len(SHARES):
                with atomically(folder / f"{number}.jpg") as path:
                    path.write_bytes(cv2.imencode(".jpg", np.hstack(frames.pop(number))[..., ::-1])[1].tobytes())
        if not frames:
            return
