"""Scaling 8-bit YUV to RGB: the very bytes of FFmpeg's exact scaler, in a third of its time.

FFmpeg filters each line with gathers, and converts colours one pixel at a time. Here both passes add whole rows,
the first one of the transposed plane. The filters' weights are measured on FFmpeg itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from numba import int32

from reelmill_extractors.simd import inlined, kernel
from reelmill_extractors.video.colour import FULL_RANGE

# A frame, a width, a height and a pixel format -> FFmpeg's result.
Reformat = Callable[[av.VideoFrame, int, int, str], av.VideoFrame]

# Each with its 16-bit form.
FORMATS = {f"yuv{full}{layout}p": f"yuv{layout}p16le" for full in ("", "j") for layout in (420, 422, 444)}
# The weights of a filter add up to these.
ACROSS_ONE = 2**14
DOWN_ONE = 2**12
IMPULSE = 2**15
PROBE_LINES = 8
# Beyond these, FFmpeg scales in several steps.
MIN_SIDE = 32
MAX_REDUCTION = 24
# FFmpeg's factors for V in red, U in blue, and U and V in green, times 2^16 and by the number of the matrix.
BT709_FACTORS = (117489, 138438, -13975, -34925)
BT601_FACTORS = (104597, 132201, -25675, -53279)
FACTORS = {1: BT709_FACTORS, 2: BT601_FACTORS, 5: BT601_FACTORS, 6: BT601_FACTORS}


class Filter(NamedTuple):
    """Output i is the sum over j of `weights[i, j]` times input `sources[i, j]`."""

    sources: np.ndarray
    weights: np.ndarray


@kernel
def _filter_rows(rows: np.ndarray, taps: Any, rounding: int, shift: int, sums: np.ndarray, result: np.ndarray) -> None:
    sources, weights = taps
    for index in range(len(result)):
        sums[:] = rounding
        for tap in range(weights.shape[1]):
            weight = weights[index, tap]
            row = rows[sources[index, tap]]
            for column in range(len(sums)):
                sums[column] += int32(row[column] * weight)
        target = result[index]
        for column in range(len(sums)):
            target[column] = sums[column] >> shift


@inlined
def _byte(value: int) -> int:
    """The sum wraps round in 32 bits, as FFmpeg's does."""
    return min(max(int32(value), int32(0)), int32(2**30 - 1)) >> 22


@kernel
def _to_rgb(planes: np.ndarray, factors: Any, rgb: np.ndarray) -> None:
    """(3, pixels) in 512ths of a level -> (3, pixels) bytes."""
    black, gain, v_red, u_blue, u_green, v_green = factors
    for pixel in range(planes.shape[1]):
        y = (planes[0, pixel] - black) * gain + 2**21
        u = planes[1, pixel] - 128 * 512
        v = planes[2, pixel] - 128 * 512
        rgb[0, pixel] = _byte(y + v * v_red)
        rgb[1, pixel] = _byte(y + v * v_green + u * u_green)
        rgb[2, pixel] = _byte(y + u * u_blue)


def _planes(frame: av.VideoFrame, dtype: str = "u1") -> list[np.ndarray]:
    return [np.frombuffer(each, dtype).reshape(each.height, -1)[:, : each.width] for each in frame.planes]  # type: ignore[call-overload]


def _measured_filters(probe: av.VideoFrame, length: int, is_across: bool, reformat: Reformat) -> list[Filter]:
    """For luma and chroma, from what becomes of lines that lie too far apart to share an output."""
    size = (length, PROBE_LINES) if is_across else (PROBE_LINES, length)
    inputs = [plane if is_across else plane.T for plane in _planes(probe, "<u2")]
    period = 2 * -(-inputs[0].shape[1] // length) + 3
    responses = []
    for phase in range(period):
        for plane in inputs:
            plane[:] = IMPULSE * (np.arange(plane.shape[1]) % period == phase)
        outputs = _planes(reformat(probe, *size, "yuv444p16le"), "<u2")[:2]
        responses.append([plane[0] if is_across else plane[:, 0] for plane in outputs])
    one = ACROSS_ONE if is_across else DOWN_ONE
    weights = np.transpose(responses, (1, 2, 0)) // (IMPULSE // one)
    return [_as_filter(by_phase, plane.shape[1]) for by_phase, plane in zip(weights, inputs, strict=False)]


def _as_filter(by_phase: np.ndarray, input_length: int) -> Filter:
    """`by_phase` is (outputs, period). Of the inputs that have one phase, an output reads the nearest."""
    length, period = by_phase.shape
    taps = np.count_nonzero(by_phase, axis=1).max()
    phases = np.argsort(by_phase == 0, axis=1, kind="stable")[:, :taps]
    middles = (np.arange(length)[:, None] + 0.5) * input_length / length
    sources = phases + period * np.round((middles - phases) / period).astype(int)
    return Filter(sources.clip(0, input_length - 1), np.take_along_axis(by_phase, phases, axis=1).astype(np.int16))


def _colour_factors(frame: av.VideoFrame) -> tuple[int, ...]:
    is_full = frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj")
    gain = 2**16 if is_full else 2**16 * 255 // 219
    chroma = [int(each * 224 / 255) if is_full else each for each in FACTORS[frame.colorspace]]
    return 0 if is_full else 16 * 512, *((each + 4) >> 3 for each in (gain, *chroma))


def checked_scaler(template: av.VideoFrame, width: int, height: int, reformat: Reformat) -> "FastScaler | None":
    """For frames of the same size, format and colours, if it gives FFmpeg's bytes for a picture of noise."""
    sides = template.width, template.height, width, height
    is_usual = min(sides) >= MIN_SIDE and max(template.width / width, template.height / height) <= MAX_REDUCTION
    if not is_usual or template.format.name not in FORMATS or template.colorspace not in FACTORS:
        return None
    # Only a frame that is made from the template knows where its chroma samples lie.
    small = reformat(template, template.width // 4, template.height // 4, FORMATS[template.format.name])
    noise = reformat(small, template.width, template.height, template.format.name)
    for seed, plane in enumerate(_planes(noise)):
        plane[:] = np.random.default_rng(seed).integers(256, size=plane.shape, dtype=np.uint8)
    across = _measured_filters(reformat(small, template.width, PROBE_LINES, small.format.name), width, True, reformat)
    down = _measured_filters(reformat(small, PROBE_LINES, template.height, small.format.name), height, False, reformat)
    scaler = FastScaler(across, down, _colour_factors(template))
    return scaler if np.array_equal(scaler(noise), reformat(noise, width, height, "rgb24").to_ndarray()) else None


class FastScaler:
    def __init__(self, across: list[Filter], down: list[Filter], factors: tuple[int, ...]) -> None:
        """The filters are for luma and chroma."""
        self._across = across
        self._down = down
        self._factors = factors
        # FFmpeg does not round where it blends only two rows.
        self._rounding = 512 if any(each.weights.shape[1] > 2 for each in down) else 0
        self._scaled = np.empty((3, len(down[0].weights), len(across[0].weights)), np.int32)
        self._rgb = np.empty(self._scaled.shape, np.uint8)

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        """(height, width, 3) uint8."""
        width = self._scaled.shape[2]
        sums = np.empty(max(frame.height, width), np.int32)
        for plane, scaled, kind in zip(_planes(frame), self._scaled, (0, 1, 1), strict=True):
            narrowed = np.empty((width, len(plane)), np.int16)
            _filter_rows(cv2.transpose(plane), tuple(self._across[kind]), 0, 7, sums[: len(plane)], narrowed)
            _filter_rows(cv2.transpose(narrowed), tuple(self._down[kind]), self._rounding, 10, sums[:width], scaled)
        _to_rgb(self._scaled.reshape(3, -1), self._factors, self._rgb.reshape(3, -1))
        return cv2.merge(list(self._rgb))
