"""Opening a video file and decoding it from the start, with an ear for damage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import av.logging
from av.container import InputContainer
from av.stream import Disposition

from reelmill.errors import SampleError

# No playlist formats: they would let a file make the decoder open other files or URLs.
FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,gif,asf,ogg,mxf,nut,rm,dv,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo,mjpeg"
# Demuxers that skip lost data say so only in the log. Other damage comes as a flag or an error.
LOSS_MESSAGES = ("ended prematurely", "partial file", "EBML number", "exceeds containing master element")

OnDamage = Callable[[str], None]


@contextmanager
def _listening(on_damage: OnDamage) -> Iterator[None]:
    av.logging.set_level(av.logging.ERROR)
    # Otherwise the second truncated file in a row would pass in silence.
    av.logging.set_skip_repeated(False)
    with av.logging.Capture() as messages:
        yield
    for _, _, message in messages:
        if any(sign in message for sign in LOSS_MESSAGES):
            on_damage(message.strip())


@contextmanager
def open_video(path: Path, on_damage: OnDamage) -> Iterator[av.VideoStream]:
    """The file's first moving picture; cover art does not count."""
    if not path.stat().st_size:
        raise SampleError("the file is empty. Copy or download it again")
    try:
        with _listening(on_damage):
            container = av.open(
                str(path.absolute()), metadata_errors="replace", container_options={"format_whitelist": FORMATS}
            )
    except av.FFmpegError as error:
        # FFmpeg also reports bad data under system error codes. Reading tells a real failure of the disk apart.
        with path.open("rb") as file:
            file.read(1)
        raise SampleError(f"not a video, or cut off before its index ({error.strerror}). Check the file") from None
    with container:
        streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        if not streams:
            raise SampleError("the file has no video track")
        if streams[0].codec_context is None:
            raise SampleError("FFmpeg has no decoder for this codec. Convert the file")
        # Workers already fill the cores, and threaded decoders lose error flags.
        streams[0].codec_context.thread_count = 1
        yield streams[0]


def decoded_frames(stream: av.VideoStream, on_damage: OnDamage) -> Iterator[av.VideoFrame]:
    """Frames in display order."""
    assert isinstance(stream.container, InputContainer)
    packets = stream.container.demux(stream)
    seen_keyframe = False
    while True:
        frames = []
        with _listening(on_damage):
            try:
                packet = next(packets, None)
                if packet is None:
                    return
                seen_keyframe |= packet.is_keyframe
                if packet.is_corrupt:
                    on_damage("a packet is cut short or corrupt")
                frames = packet.decode()
            except av.FFmpegError as error:
                if isinstance(error, MemoryError | OSError):
                    raise
                # A broadcast capture starts anywhere, and nothing can be decoded before its first keyframe.
                if seen_keyframe:
                    on_damage(f"a packet cannot be decoded ({error.strerror})")
        for frame in frames:
            if frame.is_corrupt:
                on_damage("a frame is corrupt")
            yield frame


def claimed_seconds(path: Path) -> float | None:
    try:
        with open_video(path, on_damage=lambda _: None) as stream:
            assert isinstance(stream.container, InputContainer)
            return (stream.container.duration or 0) / av.time_base or None
    except SampleError:
        return None
