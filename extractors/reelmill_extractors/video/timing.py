"""When each frame is on display, and which frames a new frame rate picks. All times are exact seconds."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from reelmill.errors import SampleError

Frame = TypeVar("Frame")
Time = TypeVar("Time", Fraction, int)

# The most frames by which H.264 and HEVC may reorder.
REORDER_DEPTH = 16
# In broadcast formats a longer gap is a jump of the clock, as in FFmpeg.
CLOCK_JUMP_SECONDS = 10
MAX_GAP_SECONDS = 3600
# Sound codecs start up to this much before the picture, to warm up.
MIN_DELAY_SECONDS = Fraction(1, 20)


class Timed(NamedTuple, Generic[Frame]):
    frame: Frame
    start: Fraction
    end: Fraction


class LeftOut(NamedTuple):
    """The frames before the first one that is given."""

    frames: int = 0
    # Those that last exactly one period.
    regular_frames: int = 0
    seconds: Fraction = Fraction(0)


NOTHING = LeftOut()


def without_clock_jumps(
    frames: Iterable[tuple[Frame, Fraction | None]], period: Fraction, clock_may_jump: bool
) -> Iterator[tuple[Frame, Fraction]]:
    """Carry on one period later where a timestamp is missing, or restarts as in recordings joined end to end."""
    offset = Fraction(0)
    latest = None
    for frame, stamp in frames:
        if latest is None:
            latest = time = stamp or Fraction(0)
        elif stamp is None:
            time = latest + period
        else:
            gap = stamp + offset - latest
            if gap < -REORDER_DEPTH * period or (clock_may_jump and gap > CLOCK_JUMP_SECONDS):
                offset += period - gap
            elif gap > MAX_GAP_SECONDS:
                raise SampleError(f"its timestamps jump by {float(gap):,.0f} s, over the limit of {MAX_GAP_SECONDS} s")
            time = stamp + offset
        latest = max(latest, time)
        yield frame, time


def with_sorted_times(frames: Iterable[tuple[Frame, Fraction]]) -> Iterator[tuple[Frame, Fraction]]:
    """Keep the frames' order and sort their times. AVI with B-frames stamps frames in decoding order."""
    waiting: deque[Frame] = deque()
    times: list[Fraction] = []
    for frame, time in frames:
        waiting.append(frame)
        heapq.heappush(times, time)
        if len(waiting) > REORDER_DEPTH:
            yield waiting.popleft(), heapq.heappop(times)
    yield from zip(waiting, sorted(times), strict=True)


def on_display(
    frames: Iterable[tuple[Frame, Fraction]],
    period: Fraction,
    tick: Fraction,
    delay_of: Callable[[Fraction], Fraction],
    first_time: Fraction | None = None,
) -> Iterator[Timed[Frame]]:
    """End each frame where the next begins. The last one lasts one period.

    `delay_of` takes the first frame's timestamp, and gives the time at which that frame appears. If that frame has been
    left out, its timestamp is `first_time`.
    """
    shown = None
    for frame, time in frames:
        if shown is None:
            origin = time if first_time is None else first_time
            delay = delay_of(origin)
        start = delay + _unrounded(time - origin, period, tick)
        if shown:
            start = start if start > shown.start else shown.end
            yield shown._replace(end=start)
        shown = Timed(frame, start, start + period)
    if shown:
        yield shown


def _unrounded(elapsed: Time, period: Time, tick: Time) -> Time:
    """Undo rounding to the container's tick, which would make resampling stutter."""
    regular = round(elapsed / period) * period
    return regular if abs(elapsed - regular) <= tick and 2 * tick < period else elapsed


def left_out_before_last(stamps: Sequence[int], period: Fraction, tick: Fraction) -> LeftOut | None:
    """What `on_display` makes of a video's first, sorted timestamps. None if it would have to mend or refuse any."""
    # In this unit all times are whole numbers, which are many times as fast as fractions.
    period_units, tick_units = (period / tick).as_integer_ratio()
    unit = tick / tick_units
    starts = [_unrounded((stamp - stamps[0]) * tick_units, period_units, tick_units) for stamp in stamps]
    lengths = [end - start for start, end in pairwise(starts)]
    if not lengths or min(lengths) <= 0 or max(lengths) * unit > MAX_GAP_SECONDS:
        return None
    return LeftOut(len(lengths), lengths.count(period_units), starts[-1] * unit)


def resampled(frames: Iterable[Timed[Frame]], fps: Fraction, first_row: int = 0) -> Iterator[Timed[Frame]]:
    """Row k shows the frame that is on display just before (k + 1/2) / fps. A video always gives one row or more.

    Rows before the first frame show that frame.
    """
    row = first_row
    shown = None
    for shown in frames:
        while Fraction(2 * row + 1, 2) <= shown.end * fps:
            yield Timed(shown.frame, row / fps, (row + 1) / fps)
            row += 1
    if shown and not row:
        yield Timed(shown.frame, Fraction(0), 1 / fps)
