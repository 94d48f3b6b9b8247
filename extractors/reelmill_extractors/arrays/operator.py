"""The `arrays` operator."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from reelmill.errors import SampleError, listing
from reelmill.operators import DurationTable, Earlier, KeyedSource, NotInKey
from reelmill.streams import JOINT_AXES, Facts, PixelFrame, Rows, StreamType, evenly_timed
from reelmill.utils.skeletons import Third
from reelmill_extractors.arrays.files import SUFFIXES, TEXT_SUFFIXES, keys_of, load_array
from reelmill_extractors.arrays.text import ColumnChoice
from reelmill_extractors.rates import Rate

BLOCK_VALUES = 1_000_000


def _blocks(array: Any, axis: int = 0) -> Iterator[tuple[int, np.ndarray]]:
    """Each block's first row, and the block with that axis first. `array` may still be on disk."""
    length = array.shape[axis]
    size = max(1, BLOCK_VALUES * length // max(1, array.size))
    for start in range(0, length, size):
        yield start, np.moveaxis(array[(*[slice(None)] * axis, slice(start, start + size))], axis, 0)


class Arrays(KeyedSource):
    """Sensor readings or published features: (T, ...) float32."""

    version = 1
    corrections = 1
    gives = "arrays"
    reads = "array files"
    suffixes = SUFFIXES
    added_settings = ("joints", "third", "durations")

    # Rows a second. Without it, each sample is one row.
    rate: Rate | None = None
    # In its place, for arrays that were resampled to one number of rows.
    durations: DurationTable = None
    row_seconds: PositiveFloat | None = None
    time_axis: int = 0
    key: str | None = None
    columns: ColumnChoice = None
    on_nan: Literal["fail", "zero"] = "fail"
    # Whether rows are ([people,] joints, 2 or 3), and what a third value is. By default the files tell.
    joints: Annotated[bool | None, NotInKey()] = None
    third: Annotated[Third | None, NotInKey()] = None

    @model_validator(mode="after")
    def _has_one_clock(self) -> Self:
        if self.rate and self.durations:
            raise ValueError("sets both `rate` and `durations`. Keep one")
        return self

    def output_type(self, frame: PixelFrame) -> StreamType:
        if self.joints is False:
            return StreamType("arrays", ("value",))
        return StreamType("arrays", JOINT_AXES if self.joints else None, self.third)

    def why_outdated(self, earlier: Earlier) -> str | None:
        is_table = earlier.path.suffix.lower() in TEXT_SUFFIXES
        if not earlier.facts:
            return "more kinds of table are read now" if is_table else None
        if not is_table:
            return "`columns` was not applied to it" if self.columns else None
        facts: Facts = {}
        try:
            for _ in self.read(earlier.path, facts):
                pass
        except SampleError as error:
            return str(error)
        before = earlier.facts.get("columns") or []
        now = facts["columns"] or []
        if misread := [title for title in facts["left_out"] if not now or title.casefold() in before]:
            return f"{listing(misread)} was taken for a reading"
        if before != now:
            return f"{listing(title for title in now if title not in before)} was left out"
        if earlier.facts.get("duration_seconds") != facts.get("duration_seconds"):
            return "a row of totals was taken for readings"
        return None

    def members(self, path: Path) -> list[str] | None:
        return None if self.key else keys_of(path)

    def member_digest(self, path: Path, member: str) -> str:
        array = load_array(path, member, None, {})
        digest = hashlib.sha256(f"{array.dtype.str} {array.shape}".encode())
        for _, block in _blocks(array):
            digest.update(block.tobytes())
        return digest.hexdigest()

    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        return self._rows(load_array(path, self.key, self.columns, facts), facts)

    def read_member(self, path: Path, member: str, facts: Facts) -> Iterator[Rows]:
        return self._rows(load_array(path, member, self.columns, facts), facts)

    def _rows(self, array: Any, facts: Facts) -> Iterator[Rows]:
        if self.rate is None and self.durations is None:
            if max(array.shape) != array.size:
                raise SampleError(
                    f"it has the shape {array.shape}, so more than one row. Set `rate` to the rows a second"
                )
            # The one row stands for the whole sample, however long that is.
            yield Rows(self._numbers(np.reshape(array, (1, -1))), np.zeros(1), np.full(1, np.inf), np.zeros(1, bool))
            return
        if not -array.ndim <= self.time_axis < array.ndim:
            raise SampleError(f"it has the shape {array.shape}, so no axis {self.time_axis}. Check `time_axis`")
        rows = array.shape[self.time_axis]
        if self.rate:
            facts["duration_seconds"] = float(rows / self.rate)
        elif not facts.get("duration_seconds"):
            raise SampleError(f"{self.durations} has no duration for it. Add a row")
        rate = self.rate or rows / facts["duration_seconds"]
        for start, block in _blocks(array, self.time_axis % array.ndim):
            yield evenly_timed(
                self._numbers(block[:, None] if block.ndim == 1 else block), start, rate, self.row_seconds
            )

    def _numbers(self, block: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            values = np.array(block, np.float32)
        if self.on_nan == "fail" and not np.isfinite(values).all():
            raise SampleError("it holds NaN, infinity or empty cells. Fill them in, or set `on_nan: zero`")
        return np.nan_to_num(values, copy=False, posinf=0, neginf=0)
