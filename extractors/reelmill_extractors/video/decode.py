"""The `decode` operator, and the settings that it shares with `depth`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from reelmill.operators import Source
from reelmill.sources.image_folders import frames_in
from reelmill.streams import Facts, Rows
from reelmill_extractors.rates import FrameRate

Pixels = Annotated[int, Field(ge=16, le=8192)]


class FrameSource(Source):
    reads_image_folders = True

    fps: FrameRate | None = None
    short_side: Pixels | None = None
    size: Annotated[list[Pixels], Field(min_length=2, max_length=2)] | None = None
    on_damage: Literal["fail", "keep"] = "fail"
    # The rate at which a folder's images were taken. By default `fps`.
    image_fps: FrameRate | None = None

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.short_side and self.size:
            raise ValueError("has both short_side and size. Keep one of them")
        return self

    def duration_seconds(self, path: Path) -> float | None:
        from reelmill_extractors.video.container import claims

        return None if path.is_dir() else claims(path).seconds or None

    def claimed_rows(self, path: Path) -> int:
        from reelmill_extractors.video.container import claims

        if path.is_dir():
            return round(len(frames_in(path)) * (self.fps / self.image_fps if self.fps and self.image_fps else 1))
        claimed = claims(path)
        return round(claimed.seconds * (self.fps or claimed.fps))


class Decode(FrameSource):
    """A video as upright (T, H, W, 3) uint8 RGB frames with square pixels."""

    version = 1
    gives = "frames"
    unkeyed_at = {"image_fps": None, "decoder": "pyav"}

    decoder: Literal["pyav", "decord"] = "pyav"

    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        from reelmill_extractors.video.frames import read_frames
        from reelmill_extractors.video.picture import Painter

        return read_frames(path, facts, self, Painter, use_decord=self.decoder == "decord")
