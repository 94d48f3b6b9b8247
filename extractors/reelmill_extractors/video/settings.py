"""The settings that `decode` and `depth` share."""

from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from reelmill.operators import Settings
from reelmill_extractors.rates import FrameRate

Pixels = Annotated[int, Field(ge=16, le=8192)]


class FrameSettings(Settings):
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

    @property
    def folder_fps(self) -> Fraction | None:
        return self.image_fps or self.fps
