"""Reading joints off a top-down network's outputs, as mmpose does."""

from typing import Protocol

import numpy as np

# COCO-17 lists the nose, and then pairs of left and right.
MIRRORED_JOINTS = [0, *(joint + 1 if joint % 2 else joint - 1 for joint in range(1, 17))]

Outputs = list[np.ndarray]


class JointMaps(Protocol):
    def unmirrored(self, outputs: Outputs) -> Outputs:
        """From the outputs for mirrored crops."""

    def joints(self, outputs: Outputs) -> np.ndarray:
        """(B, joints, 3): x and y in the crop's pixels, and the score."""


def joint_maps_for(shapes: list[tuple[int, ...]], crop_size: list[int], is_udp: bool = False) -> JointMaps | None:
    """From the shapes of the outputs for one crop."""
    width, height = crop_size
    if len(shapes) == 1 and len(shapes[0]) == 4 and shapes[0][2] * width == shapes[0][3] * height:
        return UdpHeatmaps(crop_size) if is_udp else Heatmaps(width / shapes[0][3])
    if [len(shape) for shape in shapes] == [3, 3] and shapes[0][1] == shapes[1][1]:
        for x in (0, 1):
            if shapes[x][2] * height == shapes[1 - x][2] * width:
                return AxisScores(width / shapes[x][2], x)
    return None


class Heatmaps:
    """One output: (B, joints, H, W)."""

    def __init__(self, pixels_a_cell: float) -> None:
        self._pixels_a_cell = pixels_a_cell

    def unmirrored(self, outputs: Outputs) -> Outputs:
        maps = outputs[0][:, MIRRORED_JOINTS, :, ::-1]
        # Mirroring moves a peak by 3/4 of a heatmap pixel, and mmpose undoes that with a whole one.
        return [np.concatenate([maps[..., :1], maps[..., :-1]], axis=3)]

    def joints(self, outputs: Outputs) -> np.ndarray:
        return _peaks(outputs[0]) * (self._pixels_a_cell, self._pixels_a_cell, 1)


class UdpHeatmaps:
    """Those whose corner cells lie on the crop's corner pixels (Huang et al., 2020)."""

    def __init__(self, crop_size: list[int]) -> None:
        self._crop_size = crop_size

    def unmirrored(self, outputs: Outputs) -> Outputs:
        return [outputs[0][:, MIRRORED_JOINTS, :, ::-1]]

    def joints(self, outputs: Outputs) -> np.ndarray:
        width, height = self._crop_size
        rows, columns = outputs[0].shape[2:]
        return _peaks(outputs[0]) * ((width - 1) / (columns - 1), (height - 1) / (rows - 1), 1)


class AxisScores:
    """SimCC's two outputs (Li et al., 2022): (B, joints, bins) along the width, and along the height."""

    def __init__(self, pixels_a_bin: float, x_output: int) -> None:
        self._pixels_a_bin = pixels_a_bin
        self._x_output = x_output

    def unmirrored(self, outputs: Outputs) -> Outputs:
        swapped = [output[:, MIRRORED_JOINTS] for output in outputs]
        swapped[self._x_output] = swapped[self._x_output][..., ::-1]
        return swapped

    def joints(self, outputs: Outputs) -> np.ndarray:
        x = outputs[self._x_output]
        y = outputs[1 - self._x_output]
        scores = np.minimum(x.max(axis=2), y.max(axis=2))
        return np.stack([x.argmax(axis=2) * self._pixels_a_bin, y.argmax(axis=2) * self._pixels_a_bin, scores], axis=2)


def _peaks(heatmaps: np.ndarray) -> np.ndarray:
    """(B, joints, H, W) -> (B, joints, 3): each peak, a quarter pixel towards its higher side, and its height."""
    height, width = heatmaps.shape[2:]
    flat = heatmaps.reshape(*heatmaps.shape[:2], -1)
    peaks = flat.argmax(axis=2)
    y, x = np.divmod(peaks, width)

    def beside(offset: int) -> np.ndarray:
        return np.take_along_axis(flat, (peaks[..., None] + offset) % flat.shape[2], axis=2)[..., 0]

    nudge_x = np.sign(beside(1) - beside(-1)) * ((x > 1) & (x < width - 1) & (y > 0))
    nudge_y = np.sign(beside(width) - beside(-width)) * ((y > 1) & (y < height - 1) & (x > 0))
    return np.stack([x + nudge_x / 4, y + nudge_y / 4, beside(0)], axis=2)
