"""Turning a decoded frame or an image file into an upright picture of the wanted size."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from reelmill.errors import SampleError
from reelmill_extractors.video.colour import Scaler, to_rgb
from reelmill_extractors.video.images import read_image

Picture = av.VideoFrame | Path


class Painter:
    """Paints (H, W, 3) uint8 RGB. The first frame fixes the orientation and size, even if later ones differ."""

    is_depth = False

    def __init__(
        self, first: Picture, pixel_aspect: Fraction | None, short_side: int | None, size: list[int] | None
    ) -> None:
        frame = self._opened(first)
        side_data = frame.side_data.get("DISPLAYMATRIX")
        matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2] if side_data else np.eye(2)
        self._transposed = abs(matrix[0, 1]) > abs(matrix[0, 0])
        signs = (matrix[::-1] if self._transposed else matrix).diagonal()
        self._step_x, self._step_y = (-1 if sign < 0 else 1 for sign in signs)

        width = frame.width * (pixel_aspect or Fraction(1))
        height = Fraction(frame.height)
        if self._transposed:
            width, height = height, width
        scale = short_side / min(width, height) if short_side else 1
        self.native_size = [round(width), round(height)]
        self.size = size or [round(width * scale), round(height * scale)]
        self._scaler = Scaler()

    def paint(self, picture: Picture) -> np.ndarray:
        width, height = self.size[::-1] if self._transposed else self.size
        pixels = self._scaled(self._opened(picture), width, height)
        return (pixels.swapaxes(0, 1) if self._transposed else pixels)[:: self._step_y, :: self._step_x]

    def _opened(self, picture: Picture) -> av.VideoFrame:
        if isinstance(picture, Path):
            return av.VideoFrame.from_ndarray(read_image(picture, cv2.IMREAD_COLOR), "bgr24")
        return picture

    def _scaled(self, frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
        return to_rgb(frame, width, height, self._scaler)


class DepthPainter(Painter):
    """Paints (H, W) uint16. Resizing picks the nearest pixel, because a blend of two depths is no depth."""

    is_depth = True

    def _opened(self, picture: Picture) -> av.VideoFrame:
        if not isinstance(picture, Path):
            return picture
        image = read_image(picture, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if image.dtype not in (np.uint8, np.uint16):
            raise SampleError(f"{picture.name} holds {image.dtype} values, not 8 or 16 bits. Use `arrays` for it")
        return av.VideoFrame.from_ndarray(_one_channel(image).astype(np.uint16), "gray16le")

    def _scaled(self, frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
        if frame.format.is_rgb or frame.format.has_palette or frame.format.name.startswith(("yuyv", "uyvy")):
            values = _one_channel(
                frame.to_ndarray(format="rgb48le" if frame.format.components[0].bits > 8 else "rgb24")
            )
        else:
            # The first plane, as stored: any conversion would rescale it.
            plane = frame.planes[0]
            is_wide = frame.format.components[0].bits > 8
            dtype = (">u2" if frame.format.is_big_endian else "<u2") if is_wide else "u1"
            values = np.frombuffer(bytes(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
        return cv2.resize(values.astype(np.uint16), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def _one_channel(image: np.ndarray) -> np.ndarray:
    if image.ndim == 3 and (image != image[..., :1]).any():
        raise SampleError("it is in colour, so its values are not depths. Use `decode` for it")
    return image[..., 0] if image.ndim == 3 else image
