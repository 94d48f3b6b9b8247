"""Showing HDR video as an ordinary screen does, after ITU-R BT.2100 and BT.2408.

PyAV's FFmpeg lacks zscale, which its tonemap filter needs. Its scaler can map tones, but takes seconds to start for
each video, and gives other bytes in each version.
"""

from functools import cache

import av
import cv2
import numpy as np

# Transfer functions and primaries, by their numbers in ITU-T H.273. LMS is what ICtCp has in place of primaries.
PQ = 16
HLG = 18
BT709 = 1
BT2020 = 9
DISPLAY_P3 = 12
LMS = -1

WHITE_NITS = 203
HLG_PEAK_NITS = 1000
PQ_PEAK_NITS = 10_000
DISPLAY_GAMMA = 2.4
HLG_SYSTEM_GAMMA = 1.2
# Light up to this share of white is kept. All that is brighter is squeezed into the rest, so that nothing clips.
KNEE = 0.5

BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
BT2020_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
TO_BT709 = {
    BT709: np.eye(3),
    BT2020: BT2020_TO_BT709,
    DISPLAY_P3: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]),
    LMS: BT2020_TO_BT709 @ np.linalg.inv(BT2020_TO_LMS),
}


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (PQ, HLG)


@cache
def _light_table(transfer: int) -> np.ndarray:
    """(65536,): the light that each 16-bit value stands for, as a share of the peak."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == HLG:
        highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, highlights).astype(np.float32)
    root = signal ** (32 / 2523)
    return (((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)).astype(np.float32)


def tone_mapped(signal: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """(H, W, 3) uint16 -> (H, W, 3) uint8 with BT.709's primaries."""
    peak = (HLG_PEAK_NITS if transfer == HLG else PQ_PEAK_NITS) / WHITE_NITS
    light = cv2.transform(_light_table(transfer).take(signal), TO_BT709.get(primaries, BT2020_TO_BT709))
    light = np.maximum(light, 0, out=light)
    gain = np.full(light.shape[:2], peak, np.float32)
    if transfer == HLG:
        # HLG holds the scene's light, and leaves it to the screen to add contrast.
        gain *= cv2.cvtColor(light, cv2.COLOR_RGB2GRAY) ** (HLG_SYSTEM_GAMMA - 1)
    # One gain for all three channels keeps the hue.
    brightest = gain * np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2])
    excess = np.maximum(brightest - KNEE, 0)
    gain *= (KNEE + (1 - KNEE) * excess / (excess + 1 - KNEE)) / (KNEE + excess)
    light *= gain[..., None]
    return cv2.convertScaleAbs(np.power(light, 1 / DISPLAY_GAMMA, out=light), alpha=255)
