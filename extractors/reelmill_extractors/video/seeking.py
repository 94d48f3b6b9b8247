"""Finding packets that need not be decoded on the way to a late frame.

Seeking is wrong in some ordinary files with every decoder. So all packets are still read, which gives every frame its
number and its time, and a keyframe is trusted only if a trial shows that what follows it depends on nothing before.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from math import inf
from pathlib import Path
from typing import NoReturn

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


def stamps_to_skip(path: Path, most_frames: float = inf, most_seconds: Fraction | float = inf) -> list[int]:
    """The sorted timestamps of the packets before a keyframe, or none where nothing can be proven.

    They end before so many frames, or so long after the first. That one is still decoded, for the settings in it.
    """
    try:
        with open_video(path, _refuse) as track:
            if container_of(track).format.name.split(",")[0] not in FORMATS or track.codec_context.name not in CODECS:
                return []
            stamps, keyframes = _read_up_to(track, most_frames, most_seconds)
        if len(keyframes) < 3 or keyframes[0] or keyframes[-1] < MIN_SKIPPED_PACKETS or len(set(stamps)) < len(stamps):
            return []
        earlier, start = keyframes[-2:]
        if stamps[0] != min(stamps) or max(stamps[:start]) > min(stamps[start:]):
            return []
        direct = _trial(path, start, start, stamps)
        if [stamp for stamp, _ in direct] != sorted(stamps[start:])[: len(direct)] or not direct:
            return []
        is_independent = direct == _trial(path, earlier, start, stamps)
    except (SampleError, av.FFmpegError):
        return []
    return sorted(stamps[:start]) if is_independent else []


def _refuse(reason: str) -> NoReturn:
    raise SampleError(reason)


def _read_up_to(
    track: av.VideoStream, most_frames: float, most_seconds: Fraction | float
) -> tuple[list[int], list[int]]:
    """The timestamps up to well past the last keyframe that may be used, and the numbers of those keyframes."""
    stamps: list[int] = []
    keyframes = []
    most_ticks = float(most_seconds / (tracks.exact(track.time_base) or _refuse("it has no clock")))
    late_packets = 0
    known_settings = track.codec_context.extradata or b""
    settings_in = _settings_finder(track)
    for packet in container_of(track).demux(track):
        stamp = packet.pts
        if late_packets > 2 * TRIAL_PACKETS or (stamp is None and not packet.size):
            break
        if stamp is None or not packet.size or packet.is_discard or packet.is_corrupt:
            _refuse("a packet may not be a frame")
        # No trial would show that settings were skipped, where videos have been joined.
        if not stamps:
            known_settings += bytes(packet)
        elif _has_new_header(packet) or any(each not in known_settings for each in settings_in(packet)):
            _refuse("the decoder's settings change")
        stamps.append(stamp)
        if late_packets or len(stamps) > most_frames or stamp - stamps[0] > most_ticks:
            late_packets += 1
        elif packet.is_keyframe:
            keyframes.append(len(stamps) - 1)
    return stamps, keyframes


def _has_new_header(packet: av.Packet) -> bool:
    # Asking by name costs as much as reading the packet.
    return bool(list(packet.iter_sidedata())) and packet.has_sidedata("new_extradata")


def _settings_finder(track: av.VideoStream) -> Callable[[av.Packet], Iterable[bytes]]:
    """It gives the parameter sets of H.264 and HEVC. A packet is a row of units, each after its length."""
    codec = track.codec_context
    if codec.name not in PARAMETER_SETS:
        return lambda _: ()
    length_byte, shift, mask, kinds = PARAMETER_SETS[codec.name]
    header = codec.extradata or b""
    if len(header) <= length_byte or header[0] != 1:
        _refuse("its units are marked in another way")
    width = header[length_byte] % 4 + 1

    def settings_in(packet: av.Packet) -> Iterator[bytes]:
        rest = memoryview(packet)
        while len(rest) > width:
            stop = width + int.from_bytes(rest[:width])
            if (rest[width] >> shift) & mask in kinds:
                yield bytes(rest[width:stop])
            rest = rest[stop:]

    return settings_in


def _trial(path: Path, first_decoded: int, start: int, stamps: list[int]) -> list[tuple[int, bytes]]:
    """The timestamps and hashes of the first frames from packet `start` on."""
    with open_video(path, _refuse) as track:
        frames: Iterator[av.VideoFrame]
        frames = (frame for _, some in decoded_packets(track, _refuse, max(first_decoded - 1, 0)) for frame in some)
        first = next(frames, None)
        # It stands in for what is skipped. After a keyframe of an open group, the decoder may put it later.
        if first_decoded == start and (first is None or first.pts != stamps[0]):
            _refuse("the first frame does not come first")
        frames = chain([first] if first else [], frames)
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
