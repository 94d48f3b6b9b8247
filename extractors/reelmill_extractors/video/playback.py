"""A video track's frames, each with the time at which a player shows it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import av

from reelmill_extractors.video import timing, tracks
from reelmill_extractors.video.container import OnDamage, container_of, decoded_packets, is_repeat
from reelmill_extractors.video.timing import Timed

# What FFmpeg assumes for a raw stream that states no rate.
UNSTATED_FPS = Fraction(25)
# A last frame of fewer periods than this is an ordinary one, with a rounded duration.
MIN_STILL_PERIODS = Fraction(3, 2)


class Playback:
    def __init__(self, track: av.VideoStream) -> None:
        self._track = track
        self._container = container_of(track)
        self.period = 1 / (tracks.exact(track.guessed_rate) or tracks.exact(track.average_rate) or UNSTATED_FPS)
        self._tick = tracks.exact(track.time_base) or self.period
        # In ticks: the latest frame's timestamp and duration, and the duration of the packet that was read last.
        self._latest: tuple[int, int] | None = None
        self._closing_duration = 0
        self._packet_count = 0
        self._skipped_stamps: Sequence[int] = ()
        self.left_out = timing.NOTHING

    def skip(self, stamps: Sequence[int]) -> None:
        """Of the first packets, which have these timestamps, decode only one. It stands in for the last of them."""
        if left_out := timing.left_out_before_last(stamps, self.period, self._tick):
            self._skipped_stamps = stamps
            self._packet_count = left_out.frames
            self.left_out = left_out

    def frames(self, on_damage: OnDamage) -> Iterator[Timed[av.VideoFrame]]:
        clock_may_jump = tracks.clock_may_jump(self._container)
        continuous = timing.without_clock_jumps(self._stamped(on_damage), self.period, clock_may_jump)
        ordered = timing.with_sorted_times(continuous)
        first_time = self._seconds(self._skipped_stamps[0]) if self._skipped_stamps else None
        previous = None
        for shown in timing.on_display(ordered, self.period, self._tick, self.delay_of, first_time):
            if previous:
                yield previous
            previous = shown
        if previous:
            yield previous._replace(end=previous.start + self.last_frame_seconds())

    def delay_of(self, first_time: Fraction) -> Fraction:
        """How long a player waits for the first frame, which has this timestamp."""
        # AVI stores no times of display, so FFmpeg's guess includes the decoder's own delay.
        if self._container.format.name == "avi" or self._track.start_time is None:
            first_time = tracks.start_of(self._track)
        delay = first_time - tracks.clock_origin(self._container, self._track)
        return delay if tracks.is_real_delay(self._container, delay) else Fraction(0)

    def note(self, packet: av.Packet) -> None:
        """Call it for every packet, before `last_frame_seconds`."""
        self._packet_count += packet.size > 0
        if packet.pts is None or packet.is_discard:
            return
        self._closing_duration = packet.duration or 0
        if self._latest is None or packet.pts > self._latest[0]:
            self._latest = packet.pts, self._closing_duration

    def last_frame_seconds(self) -> Fraction:
        """A screen recording may end on a frame that stays for long."""
        if self._latest is None:
            return self.period
        stamp, duration = self._latest
        # With B-frames, a container may put that duration on the last packet, which is not the last frame.
        duration = max(duration, self._closing_duration)
        if self._track.duration:
            stated = (self._track.start_time or 0) + self._track.duration - stamp
            # A whole MP4's header is exact, and with B-frames FFmpeg may give that duration to no packet.
            is_exact = "mp4" in self._container.format.name and self._packet_count == self._track.frames
            duration = stated if is_exact else min(duration, stated)
        seconds = duration * self._tick
        return seconds if MIN_STILL_PERIODS * self.period < seconds <= timing.MAX_GAP_SECONDS else self.period

    def _stamped(self, on_damage: OnDamage) -> Iterator[tuple[av.VideoFrame, Fraction | None]]:
        frame = None
        stand_in_stamps = iter(self._skipped_stamps[-1:])
        repeats_frames = self._track.codec_context.name == "theora"
        for packet, frames in decoded_packets(self._track, on_damage, self.left_out.frames):
            self.note(packet)
            if frame and repeats_frames and is_repeat(packet):
                yield frame, self._seconds(packet.pts)
            for frame in frames:
                yield frame, self._seconds(next(stand_in_stamps, frame.pts))

    def _seconds(self, stamp: int | None) -> Fraction | None:
        return None if stamp is None else stamp * self._tick
