"""Which of a file's tracks a player would play, and where its clock starts."""

import re
from fractions import Fraction

import av
from av.container import InputContainer
from av.stream import Disposition

from reelmill_extractors.video.timing import CLOCK_JUMP_SECONDS, MAX_GAP_SECONDS, MIN_DELAY_SECONDS

# A track that is this much shorter than another is a poster or a teaser.
BRIEF_SHARE = 0.1


def moving_pictures(container: InputContainer) -> list[av.VideoStream]:
    """Cover art does not count."""
    return [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]


def main_picture(container: InputContainer, is_depth: bool = False) -> av.VideoStream | None:
    """The track that is marked as the default. Among several, the largest, and then the first."""
    longest_seconds = max(map(_stated_seconds, moving_pictures(container)), default=0)

    def merit(track: av.VideoStream) -> tuple[int, ...]:
        codec = track.codec_context
        if codec is None:
            return ()
        # Depth cameras record colour and depth into one file.
        holds_depth = (codec.pix_fmt or "").startswith("gray16")
        is_brief = 0 < _stated_seconds(track) < BRIEF_SHARE * longest_seconds
        is_still = track.frames == 1 or is_brief or bool(track.disposition & Disposition.timed_thumbnails)
        return not is_still, holds_depth == is_depth, _is_default(track), codec.width * codec.height

    return max(moving_pictures(container), key=merit, default=None)


def _stated_seconds(track: av.VideoStream) -> float:
    """0 if nothing is stated. Matroska states it only in a tag."""
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", track.metadata.get("DURATION", "")):
        return 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
    return float((track.duration or 0) * exact(track.time_base))


def main_sound(container: InputContainer) -> av.AudioStream | None:
    return max(container.streams.audio, key=_is_default, default=None)


def _is_default(track: av.VideoStream | av.AudioStream) -> bool:
    return bool(track.disposition & Disposition.default)


def start_of(track: av.VideoStream | av.AudioStream) -> Fraction:
    return (track.start_time or 0) * exact(track.time_base)


def exact(ratio: Fraction | None) -> Fraction:
    """PyAV's ratios are of a type of its own, or missing."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def clock_may_jump(container: InputContainer) -> bool:
    """As in broadcast formats."""
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def is_real_delay(container: InputContainer, seconds: Fraction) -> bool:
    """A very short one is only a codec's warm-up, and a very long one means that the tracks have different clocks."""
    longest = CLOCK_JUMP_SECONDS if clock_may_jump(container) else MAX_GAP_SECONDS
    return MIN_DELAY_SECONDS <= seconds <= longest


def clock_origin(container: InputContainer, track: av.VideoStream | av.AudioStream) -> Fraction:
    """The timestamp that a player shows as 0:00: the start of `track`, or of the sound if that comes first."""
    own_start = start_of(track)
    sound = main_sound(container)
    if sound is None or sound.start_time is None:
        return own_start
    # What lies before zero is not played.
    sound_start = max(start_of(sound), Fraction(0))
    return sound_start if is_real_delay(container, own_start - sound_start) else own_start
