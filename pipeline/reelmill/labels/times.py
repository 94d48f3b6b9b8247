"""Times as labels spell them: seconds, a clock, a timecode, or a count of frames."""

import math
import re

from reelmill.errors import UserError

TIMECODE = re.compile(r"(\d+)[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{1,3})")
CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)")
SECONDS_A_UNIT = {"seconds": 1, "milliseconds": 0.001, "microseconds": 1e-6, "minutes": 60}
CURE = "Add a column `fps`, or set `label_fps` (for `evaluate`, --fps)."


def read_seconds(time: object, place: str, unit: str = "seconds", fps: float | None = None) -> float:
    """`unit` is that of a plain number, which may have a decimal comma."""
    text = str(time).strip().replace(",", ".")
    if timecode := TIMECODE.fullmatch(text):
        if not fps:
            raise UserError(f'{place}: "{time}" is a timecode, which ends in a frame, so it needs the rate. {CURE}')
        return _timecode_seconds(timecode, fps, place)
    if clock := CLOCK.fullmatch(text):
        return 3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3])
    try:
        number = float(text)
    except ValueError:
        raise UserError(f'{place}: "{time}" should be a time in seconds, or [hours:]minutes:seconds.') from None
    if unit != "frames":
        return number * SECONDS_A_UNIT[unit]
    if not fps:
        raise UserError(f"{place}: the times are frame numbers, so they need the rate. {CURE}")
    return number / fps


def _timecode_seconds(timecode: re.Match[str], fps: float, place: str) -> float:
    """A timecode counts frames as if the rate were a whole number, such as 30 for 29.97."""
    whole_fps = round(fps)
    if int(timecode[5]) >= whole_fps:
        raise UserError(f'{place}: the timecode "{timecode[0]}" does not fit a rate of {fps:g}. Check the rate.')
    minutes = 60 * float(timecode[1]) + int(timecode[2])
    frames = (60 * minutes + int(timecode[3])) * whole_fps + int(timecode[5])
    if timecode[4] == ";" and whole_fps != fps:
        # A drop-frame timecode skips two numbers in 30 at each minute but every tenth.
        frames -= whole_fps // 15 * (minutes - minutes // 10)
    return frames / fps


def rate_in(cell: str) -> float | None:
    """Most tables that have one do not need it, so a bad one counts as none."""
    try:
        fps = float(cell.replace(",", "."))
    except ValueError:
        return None
    return fps if 0 < fps < math.inf else None


def checked_segment(start_seconds: float, end_seconds: float, place: str) -> tuple[float, float]:
    if not -math.inf < start_seconds <= end_seconds < math.inf:
        raise UserError(
            f"{place}: a segment cannot run from {start_seconds:g} to {end_seconds:g}. Give its start and then its end."
        )
    return start_seconds, end_seconds


def read_segment(start: object, end: object, place: str) -> tuple[float, float]:
    return checked_segment(read_seconds(start, place), read_seconds(end, place), place)
