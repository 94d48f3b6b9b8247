"""The `decode` operator."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from reelmill.operators import Source
from reelmill.streams import Facts, Rows

MAX_FPS = 1000
Pixels = Annotated[int, Field(ge=16, le=8192)]


def _exact_rate(value: object) -> Fraction:
    try:
        rate = Fraction(str(value))
    except (ValueError, ZeroDivisionError):
        raise ValueError("should be a number or a ratio, such as 25, 29.97 or 30000/1001") from None
    if not 0 < rate <= MAX_FPS:
        raise ValueError(f"should be above 0 and at most {MAX_FPS}")
    return rate


class Decode(Source):
    """A video as upright (T, H, W, 3) uint8 RGB frames with square pixels."""

    version = 1
    gives = "frames"

    fps: Annotated[Fraction, PlainValidator(_exact_rate), PlainSerializer(str)] | None = None
    short_side: Pixels | None = None
    size: Annotated[list[Pixels], Field(min_length=2, max_length=2)] | None = None
    on_damage: Literal["fail", "keep"] = "fail"

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.short_side and self.size:
            raise ValueError("has both short_side and size. Keep one of them")
        return self

    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        from reelmill_extractors.video.frames import read_frames

        return read_frames(path, facts, self.fps, self.short_side, self.size, keep_damaged=self.on_damage == "keep")

    def duration_seconds(self, path: Path) -> float | None:
        from reelmill_extractors.video.container import claimed_seconds

        return claimed_seconds(path)
