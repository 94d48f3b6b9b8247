"""Opening a video file and decoding it from the start, with an ear for damage."""

import errno
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.logging
from av.container import InputContainer

from reelmill.errors import SampleError
from reelmill.streams import Facts
from reelmill.utils.files import file_digest
from reelmill_extractors.video.tracks import exact, main_picture

# No playlist formats: they would let a file make the decoder open other files or URLs.
FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,gif,asf,ogg,mxf,nut,rm,dv,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo,mjpeg,"
    "wav,flac,mp3,aac,aiff"
)
# Demuxers that skip lost data say so only in the log. Other damage comes as a flag or an error.
LOSS_MESSAGES = ("ended prematurely", "partial file", "EBML number", "exceeds containing master element")
# HMDB51's titles are not UTF-8. PyAV 18, the last for Python 3.11, must be told to bear that, and 19 cannot be told.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}

OnDamage = Callable[[str], None]

# Otherwise Python would print FFmpeg's warnings.
logging.getLogger("libav").addHandler(logging.NullHandler())


@contextmanager
def _listening(on_damage: OnDamage) -> Iterator[None]:
    # Decoders say at this level that they have concealed damage.
    av.logging.set_level(av.logging.INFO)
    # Otherwise the second truncated file in a row would pass in silence.
    av.logging.set_skip_repeated(False)
    with av.logging.Capture() as messages:
        yield
    for level, _, message in messages:
        if level <= av.logging.ERROR and any(sign in message for sign in LOSS_MESSAGES):
            on_damage(message.strip())


def damage_handler(facts: Facts, policy: str) -> OnDamage:
    def on_damage(reason: str) -> None:
        if policy == "fail":
            raise SampleError(
                f"the file is damaged: {reason}. Replace it, or set `on_damage: keep` to use what decodes"
            )
        facts.setdefault("damage", reason)

    return on_damage


def _is_cut_avi(path: Path) -> bool:
    """FFmpeg says nothing of an AVI that ends between two packets. Its RIFF chunks state their lengths."""
    size_bytes = path.stat().st_size
    end = 0
    with path.open("rb") as file:
        while (header := file.read(12)).startswith(b"RIFF") and header[8:11] == b"AVI":
            length = int.from_bytes(header[4:8], "little")
            # A recorder that cannot seek leaves the length at its maximum, and some miscount their own header.
            if length == 2**32 - 1:
                break
            end = file.seek(end + 8 + length + length % 2)
    return end > size_bytes + 16


@contextmanager
def open_container(path: Path, on_damage: OnDamage) -> Iterator[InputContainer]:
    if not path.stat().st_size:
        raise SampleError("the file is empty. Copy or download it again")
    if _is_cut_avi(path):
        on_damage("it is shorter than its header says")
    try:
        with _listening(on_damage):
            container = av.open(str(path.absolute()), container_options={"format_whitelist": FORMATS}, **ANY_TAGS)
    except av.FFmpegError as error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno != errno.EIO):
            raise
        if isinstance(error, OSError):
            # FFmpeg also reports some cut files so. A failing disk raises again here.
            file_digest(path)
        raise SampleError(f"not a video, or cut off before its index ({error.strerror}). Check the file") from None
    with container:
        yield container


@contextmanager
def open_video(path: Path, on_damage: OnDamage, is_depth: bool = False) -> Iterator[av.VideoStream]:
    with open_container(path, on_damage) as container:
        track = main_picture(container, is_depth)
        if track is None:
            raise SampleError("the file has no video track")
        if track.codec_context is None:
            raise SampleError("FFmpeg has no decoder for this codec. Convert the file")
        track.codec_context.thread_count = 1
        yield track


def container_of(track: av.VideoStream | av.AudioStream) -> InputContainer:
    assert isinstance(track.container, InputContainer)
    return track.container


def is_repeat(packet: av.Packet) -> bool:
    """Theora stores a repeated frame as an empty packet. The empty one that ends every track has no time."""
    return not packet.size and packet.pts is not None


def decoded_packets(
    track: av.VideoStream | av.AudioStream, on_damage: OnDamage, skipped: int = 0
) -> Iterator[tuple[av.Packet, list[Any]]]:
    """Each packet that can be decoded, with the frames that it completes. Those come in display order.

    So many packets are `skipped` after the first one.
    """
    container = container_of(track)
    packets = container.demux(track)
    packets = chain(islice(packets, 1), islice(packets, skipped, None))
    seen_keyframe = False
    while True:
        with _listening(on_damage):
            try:
                packet = next(packets, None)
                if packet is None:
                    return
                seen_keyframe |= packet.is_keyframe
                # A WAV that was written to a pipe states no length, so its last packet always looks short.
                if packet.is_corrupt and container.format.name != "wav":
                    on_damage("a packet is cut short or corrupt")
                frames: list[Any] = [] if is_repeat(packet) else packet.decode()
            except av.FFmpegError as error:
                if isinstance(error, MemoryError | OSError):
                    raise
                # A broadcast capture starts anywhere, and nothing can be decoded before its first keyframe.
                if seen_keyframe:
                    on_damage(f"a packet cannot be decoded ({error.strerror})")
                continue
        if any(frame.is_corrupt for frame in frames):
            on_damage("a frame is corrupt")
        yield packet, frames


def check_whole_video(path: Path, on_damage: OnDamage) -> None:
    with open_video(path, on_damage) as track:
        for _ in decoded_packets(track, on_damage):
            pass


class Header(NamedTuple):
    """What a header says, or zeros."""

    seconds: float = 0.0
    fps: float = 0.0


def read_header(path: Path) -> Header:
    try:
        with open_video(path, on_damage=lambda _: None) as stream:
            return Header((container_of(stream).duration or 0) / av.time_base, float(exact(stream.average_rate)))
    except SampleError:
        return Header()
