"""Which videos reelmill 0.1 read otherwise than a player shows them. It looks without decoding the whole file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av

from reelmill.errors import SampleError
from reelmill.sources.image_folders import numbered_frames
from reelmill_extractors.video import hdr, tracks
from reelmill_extractors.video.container import container_of, is_repeat, open_container, open_video
from reelmill_extractors.video.images import periods_between
from reelmill_extractors.video.interlacing import stated_parity
from reelmill_extractors.video.playback import Playback


def _ignore(damage: str) -> None:
    """Damage is treated as it was."""


def fault_in_frames(path: Path, is_depth: bool) -> str | None:
    with suppress(SampleError, av.FFmpegError):
        if path.is_dir():
            numbers = [number for number, _ in numbered_frames(path)]
            has_hole = max(periods_between(numbers)) > 1
            return "the images after a hole in its numbering came too early" if has_hole else None
        with open_video(path, _ignore, is_depth) as track:
            return next(_faults_in(track, is_depth), None)
    return None


def _faults_in(track: av.VideoStream, is_depth: bool) -> Iterator[str]:
    container = container_of(track)
    if track.index != tracks.moving_pictures(container)[0].index:
        yield "another track than its main one was read"
    playback = Playback(track)
    # A broadcast may turn interlaced at any keyframe.
    looks_at_keyframes = tracks.clock_may_jump(container) and not is_depth
    has_begun = False
    for packet in container.demux(track):
        playback.note(packet)
        if is_repeat(packet):
            yield "its repeated frames were taken for damage"
        if has_begun and not (looks_at_keyframes and (packet.is_keyframe or not packet.size)):
            continue
        frames = []
        with suppress(av.FFmpegError):
            frames = packet.decode()
        for frame in frames:
            if not has_begun and playback.delay_of((frame.pts or 0) * tracks.exact(track.time_base)):
                yield "its picture starts late, and its rows came too early"
            if hdr.is_hdr(frame) and not is_depth:
                yield "it is HDR, and was washed out"
            if (frame.interlaced_frame or stated_parity(track)) and not is_depth:
                yield "it is interlaced, and was combed"
            has_begun = True
    if playback.last_frame_seconds() > playback.period:
        yield "it ends on a long frame, which was cut short"


def fault_in_sound(path: Path) -> str | None:
    with suppress(SampleError, av.FFmpegError), open_container(path, _ignore) as container:
        sound = tracks.main_sound(container)
        if sound is None:
            return None
        if sound.index != container.streams.audio[0].index:
            return "another sound track than its main one was read"
        first_track = next(iter(tracks.moving_pictures(container)), sound)
        if tracks.clock_origin(container, tracks.main_picture(container) or sound) != tracks.start_of(first_track):
            return "its picture starts late, and the sound before that was dropped"
    return None
