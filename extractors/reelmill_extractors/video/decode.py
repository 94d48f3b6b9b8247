"""The `decode` operator, and what it shares with `depth`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from reelmill.operators import ArraySource, Device, Earlier, Read, Source
from reelmill.sources.image_folders import frames_in
from reelmill.streams import Facts, Rows
from reelmill_extractors.video.settings import FrameSettings


class FrameSource(FrameSettings, Source):
    corrections = 1
    reads_image_folders = True
    mixes_samples = True

    def why_outdated(self, earlier: Earlier) -> str | None:
        from reelmill_extractors.video.outdated import fault_in_frames

        return fault_in_frames(earlier.path, is_depth=self.gives == "depth")

    def picture_size(self, input_size: tuple[int, int] | None) -> tuple[int, int] | None:
        return (self.size[0], self.size[1]) if self.size else None

    def duration_seconds(self, path: Path) -> float | None:
        from reelmill_extractors.video.container import read_header

        return None if path.is_dir() else read_header(path).seconds or None

    def estimated_rows(self, path: Path) -> int:
        from reelmill_extractors.video.container import read_header

        if path.is_dir():
            return round(len(frames_in(path)) * (self.fps / self.image_fps if self.fps and self.image_fps else 1))
        header = read_header(path)
        return round(header.seconds * (self.fps or header.fps))


class Decode(FrameSource, ArraySource):
    """A video as upright (T, H, W, 3) uint8 RGB frames with square pixels."""

    version = 1
    gives = "frames"
    unkeyed_at = {"image_fps": None, "decoder": "pyav"}

    decoder: Literal["pyav", "decord"] = "pyav"
    _threads: int = 1
    _first_row: int = 0

    def why_outdated(self, earlier: Earlier) -> str | None:
        return None if self.decoder == "decord" and earlier.path.is_file() else super().why_outdated(earlier)

    def setup(self, device: Device, weights: dict[str, Path]) -> Read:
        return self._reader(0, device)

    def starting_at(self, first_row: int, device: Device) -> Read | None:
        # A subclass with a `read` of its own may count the rows, or drop some.
        return self._reader(first_row, device) if type(self).read is Decode.read else None

    def _reader(self, first_row: int, device: Device) -> Read:
        own = self.model_copy()
        own._threads = device.threads
        own._first_row = first_row
        return own.read

    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        from reelmill_extractors.video.frames import read_frames
        from reelmill_extractors.video.picture import Painter

        return read_frames(path, facts, self, Painter, self.decoder == "decord", self._threads, self._first_row)

    def read_array(self, pictures: np.ndarray, fps: float, facts: Facts) -> Iterator[Rows]:
        from reelmill_extractors.video.frames import read_array

        return read_array(pictures, fps, facts, self)
