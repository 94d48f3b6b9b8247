"""From a decoded frame's colours to ordinary RGB. The numbers for matrices and primaries are those of ITU-T H.273."""

from collections.abc import Callable

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from reelmill.errors import SampleError
from reelmill_extractors.video import hdr

# The exact flags give the same bytes on every CPU.
SCALING = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.BITEXACT | Interpolation.FULL_CHR_H_INT
FRAMES_BEFORE_FAST_SCALING = 12

BT709 = 1
UNSPECIFIED = 2
RESERVED = 3
BT601 = 6
SMPTE240 = 7
YCGCO = 8
BT2020 = 9
BT2020_CONSTANT = 10
ICTCP = 14
KNOWN_TO_SCALER = (0, BT709, UNSPECIFIED, 4, 5, BT601, SMPTE240, BT2020)
FROM_PRIMARIES = (12, 13)
# Primaries -> the usual matrix with the same weights of red and blue. Most others are close to BT.709's.
MATRIX_OF_PRIMARIES = {4: BT601, 6: SMPTE240, 7: SMPTE240, 9: BT2020}
FULL_RANGE = 2

# From the three planes to R'G'B', or for ICtCp to L'M'S'.
YCGCO_MATRIX = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]])
ICTCP_PQ_MATRIX = np.linalg.inv(np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096)
ICTCP_HLG_MATRIX = np.linalg.inv(np.array([[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]]) / 4096)


class Scaler:
    """One video's. It moves to the faster kernels once enough like frames have come to pay for setting them up."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._kind: tuple[object, ...] = ()
        self._like_frames = 0
        self._fast: Callable[[av.VideoFrame], np.ndarray] | None = None

    def reformat(self, frame: av.VideoFrame, width: int, height: int, pixel_format: str) -> av.VideoFrame:
        return self._reformatter.reformat(frame, width, height, pixel_format, interpolation=SCALING, threads=1)

    def rgb(self, frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
        """(height, width, 3) uint8."""
        kind = frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range, frame.interlaced_frame
        if kind != self._kind:
            self._kind = kind
            self._like_frames = 0
            self._fast = None
        self._like_frames += 1
        if self._like_frames == FRAMES_BEFORE_FAST_SCALING and not frame.format.is_rgb:
            from reelmill_extractors.video.fast_scaling import checked_scaler

            self._fast = checked_scaler(frame, width, height, self.reformat)
        return self._fast(frame) if self._fast else self.reformat(frame, width, height, "rgb24").to_ndarray()


def to_rgb(frame: av.VideoFrame, width: int, height: int, scaler: Scaler) -> np.ndarray:
    """(height, width, 3) uint8. Scaling comes first, or in the same pass, so a large frame is never RGB."""
    matrix = _matrix_of(frame)
    if matrix in KNOWN_TO_SCALER:
        frame.colorspace = matrix
        if not hdr.is_hdr(frame):
            return scaler.rgb(frame, width, height)
        # The scaler overflows on its way to packed 16-bit RGB.
        signal = scaler.reformat(frame, width, height, "gbrp16le").to_ndarray()
    elif matrix in (YCGCO, ICTCP):
        signal = _unmixed(frame, width, height, scaler)
    else:
        raise SampleError(f"its colours are in a form that cannot be converted (matrix {matrix}). Export it as BT.709")
    if hdr.is_hdr(frame):
        return hdr.tone_mapped(signal, frame.color_trc, hdr.LMS if matrix == ICTCP else frame.color_primaries)
    return cv2.convertScaleAbs(signal, alpha=1 / 257)


def _matrix_of(frame: av.VideoFrame) -> int:
    if frame.format.is_rgb and frame.colorspace not in KNOWN_TO_SCALER:
        return UNSPECIFIED
    if frame.colorspace in FROM_PRIMARIES:
        return MATRIX_OF_PRIMARIES.get(frame.color_primaries, BT709)
    # Editors put the tag for constant luminance on ordinary BT.2020, and most players show it as that.
    return {RESERVED: UNSPECIFIED, BT2020_CONSTANT: BT2020}.get(frame.colorspace, frame.colorspace)


def _unmixed(frame: av.VideoFrame, width: int, height: int, scaler: Scaler) -> np.ndarray:
    """(height, width, 3) uint16, for a matrix that the scaler refuses. It only resizes the planes."""
    matrix = frame.colorspace
    frame.colorspace = UNSPECIFIED
    scaled = scaler.reformat(frame, width, height, "yuv444p16le")
    frame.colorspace = matrix
    planes = [np.frombuffer(bytes(plane), "<u2").reshape(height, -1)[:, :width] for plane in scaled.planes]
    is_full = scaled.color_range == FULL_RANGE
    zeros = 256 * np.array([0 if is_full else 16, 128, 128])
    spans = 256 * np.array([255, 255, 255] if is_full else [219, 224, 224])
    ictcp = ICTCP_HLG_MATRIX if frame.color_trc == hdr.HLG else ICTCP_PQ_MATRIX
    mixing = 65535 * (YCGCO_MATRIX if matrix == YCGCO else ictcp) / spans
    return cv2.transform(np.dstack(planes), np.column_stack([mixing, -mixing @ zeros]))
