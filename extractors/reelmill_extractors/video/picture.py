"""Turning a decoded frame into an upright RGB picture of the wanted size."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

# The exact flags give the same bytes on every CPU.
SCALING = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.BITEXACT | Interpolation.FULL_CHR_H_INT


class Painter:
    """The first frame fixes the orientation and size, also for videos whose size changes on the way."""

    def __init__(
        self, first: av.VideoFrame, pixel_aspect: Fraction | None, short_side: int | None, size: list[int] | None
    ) -> None:
        side_data = first.side_data.get("DISPLAYMATRIX")
        matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2] if side_data else np.eye(2)
        self._transposed = abs(matrix[0, 1]) > abs(matrix[0, 0])
        self._step_x, self._step_y = (
            -1 if sign < 0 else 1 for sign in (matrix[::-1] if self._transposed else matrix).diagonal()
        )

        width, height = first.width * (pixel_aspect or Fraction(1)), Fraction(first.height)
        if self._transposed:
            width, height = height, width
        scale = short_side / min(width, height) if short_side else 1
        self.native_size = [round(width), round(height)]
        self.size = size or [round(width * scale), round(height * scale)]
        self._reformatter = VideoReformatter()

    def paint(self, frame: av.VideoFrame) -> np.ndarray:
        """(H, W, 3) uint8. Scaling and colour conversion are one pass, so a large frame is never RGB."""
        width, height = self.size[::-1] if self._transposed else self.size
        picture = self._reformatter.reformat(
            frame, width, height, "rgb24", interpolation=SCALING, threads=1
        ).to_ndarray()
        return (picture.swapaxes(0, 1) if self._transposed else picture)[:: self._step_y, :: self._step_x]
