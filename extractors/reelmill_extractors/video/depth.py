"""The `depth` operator."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, field_validator

from reelmill.streams import Facts, Rows
from reelmill_extractors.video.decode import FrameSource

# Room for readings beyond the first frame's.
HEADROOM = 1.25
# Differences saturate at this share of the range. They are small, except at outlines.
MOTION_SHARE = 1 / 16


class Depth(FrameSource):
    """Depth or infrared as (T, H, W) uint16, with the file's exact values."""

    version = 1
    gives = "depth"
    converts_to = "frames"

    motion: bool = False
    # The values that become 1 and 255 for stages that take frames.
    range: Annotated[list[NonNegativeInt], Field(min_length=2, max_length=2)] | None = None

    @field_validator("range")
    @classmethod
    def _rises(cls, limits: list[int] | None) -> list[int] | None:
        if limits and limits[0] >= limits[1]:
            raise ValueError("should give the lower value first")
        return limits

    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        from reelmill_extractors.video.frames import read_frames
        from reelmill_extractors.video.picture import DepthPainter

        blocks = self._noting_range(read_frames(path, facts, self, DepthPainter), facts)
        return _differences(blocks) if self.motion else blocks

    def convert(self, data: np.ndarray, facts: Facts) -> np.ndarray:
        """(T, H, W) uint16 -> (T, H, W, 3) uint8 grey. Zero means no reading, and stays black."""
        low, high = self.range or facts.get("value_range", (0, 1))
        grey = (1 + (data.astype(np.float32) - low) * (254 / (high - low))).round().clip(1, 255) * (data > 0)
        return grey.astype(np.uint8)[..., None].repeat(3, axis=3)

    def _noting_range(self, blocks: Iterator[Rows], facts: Facts) -> Iterator[Rows]:
        """One range for the whole video, because a range for each frame would flicker and spoil the flow."""
        for rows in blocks:
            first = None if "value_range" in facts else next((frame for frame in rows.data if frame.any()), None)
            if first is not None:
                high = HEADROOM * np.percentile(first[first > 0], 99) * (MOTION_SHARE if self.motion else 1)
                facts["value_range"] = [0, int(np.ceil(high))]
            yield rows


def _differences(blocks: Iterator[Rows]) -> Iterator[Rows]:
    """Row i is |frame i + 1 - frame i|, and the last row repeats, as in flow."""
    rows = next(blocks)
    change = None
    for following in chain(blocks, [None]):
        frames = rows.data if following is None else np.concatenate([rows.data, following.data[:1]])
        changes = np.abs(np.diff(frames.astype(np.int32), axis=0)).astype(np.uint16)
        if len(changes):
            change = changes[-1:]
        elif change is None:
            change = np.zeros_like(frames)
        yield replace(rows, data=np.concatenate([changes, change]) if following is None else changes)
        rows = following or rows
