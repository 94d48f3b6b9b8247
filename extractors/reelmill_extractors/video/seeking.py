"""Finding packets that need not be decoded on the way to a late frame.

Seeking is wrong in some ordinary files with every decoder. So all packets are still read, which gives every frame its
number and its time, and a keyframe is trusted only if a trial shows that what follows it depends on nothing before.
"""

import hashlib
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

import av

from reelmill.errors import SampleError
from reelmill_extractors.video import tracks
from reelmill_extractors.video.container import container_of, decoded_packets, open_video

# In these, each packet is one frame, and states when it is shown.
FORMATS = ("mov", "matroska")
CODECS = ("h264", "hevc", "vp9", "libdav1d", "prores", "mjpeg", "ffv1")
# The header's byte that gives the width of a length, where a unit's first byte has its kind, and the kinds.
PARAMETER_SETS = {"h264": (4, 0, 0x1F, (7, 8)), "hevc": (21, 1, 0x3F, (32, 33, 34))}
TRIAL_PACKETS = 24
# Less would not pay for the trial.
MIN_SKIPPED_PACKETS = 100


class Skip(NamedTuple):
    """The first packet is always decoded, since it may hold settings for all."""

    packets: range = range(0)
    # Their timestamps, in order.
    stamps: tuple[int, ...] = ()


def find_skip(path: Path, most_frames: float = inf, most_seconds: Fraction | float = inf) -> Skip:
    """It ends before so many frames, or so long after the first. It is empty where nothing can be proven."""
    try:
        with open_video(path, _refuse) as track:
            if container_of(track).format.name.split(",")[0] not in FORMATS or track.codec_context.name not in CODECS:
                return Skip()
            stamps, keyframes = _read_up_to(track, most_frames, most_seconds)
        if len(keyframes) < 3 or keyframes[0] or keyframes[-1] < MIN_SKIPPED_PACKETS or len(set(stamps)) < len(stamps):
            return Skip()
        earlier, start = keyframes[-2:]
        if stamps[0] != min(stamps) or max(stamps[:start]) > min(stamps[start:]):
            return Skip()
        direct = _trial(path, start, start, stamps)
        if [stamp for stamp, _ in direct] != sorted(stamps[start:])[: len(direct)] or not direct:
            return Skip()
        is_independent = direct == _trial(path, earlier, start, stamps)
    except (SampleError, av.FFmpegError):
        return Skip()
    return Skip(range(1, start), tuple(sorted(stamps[1:start]))) if is_independent else Skip()


def _refuse(reason: str) -> None:
    raise SampleError(reason)


def _read_up_to(
    track: av.VideoStream, most_frames: float, most_seconds: Fraction | float
) -> tuple[list[int], list[int]]:
    """The timestamps up to well past the last keyframe that may be used, and the numbers of those keyframes."""
    stamps: list[int] = []
    keyframes = []
    tick = tracks.exact(track.time_base)
    late_packets = 0
    known_settings = track.codec_context.extradata or b""
    for packet in container_of(track).demux(track):
        if late_packets > 2 * TRIAL_PACKETS or (packet.pts is None and not packet.size):
            break
        if packet.pts is None or not packet.size or packet.is_discard or packet.is_corrupt:
            _refuse("a packet may not be a frame")
        assert packet.pts is not None
        # No trial would show that settings were skipped, where videos have been joined.
        if not stamps:
            known_settings += bytes(packet)
        elif packet.has_sidedata("new_extradata") or any(each not in known_settings for each in _settings_in(packet)):
            _refuse("the decoder's settings change")
        stamps.append(packet.pts)
        is_late = len(stamps) > most_frames or (packet.pts - stamps[0]) * tick > most_seconds
        late_packets += bool(is_late or late_packets)
        if packet.is_keyframe and not late_packets:
            keyframes.append(len(stamps) - 1)
    return stamps, keyframes


def _settings_in(packet: av.Packet) -> Iterator[bytes]:
    """The parameter sets of H.264 and HEVC. A packet is a row of units, each after its length."""
    codec = packet.stream.codec_context
    if codec.name not in PARAMETER_SETS:
        return
    length_byte, shift, mask, kinds = PARAMETER_SETS[codec.name]
    header = codec.extradata or b""
    if len(header) <= length_byte or header[0] != 1:
        _refuse("its units are marked in another way")
    width = header[length_byte] % 4 + 1
    rest = memoryview(packet)
    while len(rest) > width:
        stop = width + int.from_bytes(rest[:width])
        if (rest[width] >> shift) & mask in kinds:
            yield bytes(rest[width:stop])
        rest = rest[stop:]


def _trial(path: Path, first_decoded: int, start: int, stamps: list[int]) -> list[tuple[int, bytes]]:
    """The timestamps and hashes of the first frames from packet `start` on."""
    with open_video(path, _refuse) as track:
        frames = (frame for _, some in decoded_packets(track, _refuse, range(1, first_decoded)) for frame in some)
        wanted = (frame for frame in _progressive(frames) if frame.pts is None or frame.pts >= stamps[start])
        return [(frame.pts or 0, _hash(frame)) for frame in islice(wanted, TRIAL_PACKETS)]


def _progressive(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    for frame in frames:
        if frame.interlaced_frame:
            _refuse("deinterlacing needs the frames before")
        yield frame


def _hash(frame: av.VideoFrame) -> bytes:
    # The planes themselves have padding, which may hold anything.
    return hashlib.sha1(frame.reformat(format="yuv444p", threads=1).to_ndarray().tobytes()).digest()
