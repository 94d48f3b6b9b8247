"""A file's sound track as windows of 16 kHz mono, on a player's clock."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np

from reelmill.errors import AbsentError, SampleError
from reelmill.streams import Facts, Rows
from reelmill_extractors.video import tracks
from reelmill_extractors.video.container import OnDamage, damage_handler, decoded_packets, open_container
from reelmill_extractors.video.timing import CLOCK_JUMP_SECONDS, MAX_GAP_SECONDS

SAMPLE_RATE = 16_000
BATCH_SECONDS = 10
# Timestamps are rounded, so smaller disagreements with the count of samples mean nothing.
MIN_GAP_SECONDS = 0.02


def _samples(path: Path, on_damage: OnDamage) -> Iterator[np.ndarray]:
    """Silence fills gaps, also one before the track's start."""
    with open_container(path, on_damage) as container:
        track = tracks.main_sound(container)
        if track is None:
            raise AbsentError("it has no sound track")
        if track.codec_context is None:
            raise SampleError("FFmpeg has no decoder for its sound. Convert the file")
        origin = float(tracks.clock_origin(container, tracks.main_picture(container) or track))
        clock_may_jump = tracks.clock_may_jump(container)
        position = 0.0
        resampler = None
        shape = None
        to_drop = 0
        for frame in chain.from_iterable(frames for _, frames in decoded_packets(track, on_damage)):
            gap = 0.0 if frame.time is None else frame.time - origin - position
            if gap > MAX_GAP_SECONDS or (clock_may_jump and abs(gap) > CLOCK_JUMP_SECONDS):
                origin += gap
            elif gap > MIN_GAP_SECONDS or (resampler is None and gap):
                to_drop = max(0, -round(gap * SAMPLE_RATE))
                position += gap
                yield np.zeros(max(0, round(gap * SAMPLE_RATE)), np.float32)
            position += frame.samples / frame.sample_rate
            if shape != (shape := (frame.format.name, frame.layout.name, frame.sample_rate)) or resampler is None:
                resampler = av.AudioResampler("fltp", frame.layout, SAMPLE_RATE)
            frame.pts = None
            for samples in (each.to_ndarray().mean(axis=0) for each in resampler.resample(frame)):
                yield samples[to_drop:]
                to_drop = max(0, to_drop - len(samples))
        yield from (each.to_ndarray().mean(axis=0) for each in (resampler.resample(None) if resampler else ()))


def sound_windows(
    path: Path, facts: Facts, window_seconds: float, stride_seconds: float, on_damage: str
) -> Iterator[Rows]:
    """Blocks of (windows, samples). The tail is dropped; a track shorter than one window is repeated and marked."""
    size = round(window_seconds * SAMPLE_RATE)
    stride = round(stride_seconds * SAMPLE_RATE)
    held = list[np.ndarray]()
    first_held = 0
    total = 0
    done = 0
    is_silent = True

    def take() -> Iterator[Rows]:
        nonlocal held, first_held, done
        sound = np.concatenate(held)
        starts = np.arange(done * stride, total - size + 1, stride)
        for part in np.array_split(starts, len(starts) * size // (BATCH_SECONDS * SAMPLE_RATE) + 1):
            if len(part):
                windows = sound[part[:, None] - first_held + np.arange(size)]
                yield Rows(windows, part / SAMPLE_RATE, (part + size) / SAMPLE_RATE, np.zeros(len(part), bool))
        done += len(starts)
        keep_from = min(done * stride, total)
        held = [sound[keep_from - first_held :]]
        first_held = keep_from

    for samples in _samples(path, damage_handler(facts, on_damage)):
        held.append(samples)
        total += len(samples)
        is_silent = is_silent and not samples.any()
        if total - first_held >= size + BATCH_SECONDS * SAMPLE_RATE:
            yield from take()
    if is_silent:
        raise AbsentError("its sound track is silent")
    facts["duration_seconds"] = total / SAMPLE_RATE
    yield from take()
    if not done:
        # Repeating the sound keeps its statistics, which padding with silence would not.
        yield Rows(np.resize(held[0], (1, size)), np.zeros(1), np.full(1, total / SAMPLE_RATE), np.ones(1, bool))
