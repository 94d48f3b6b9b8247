"""A folder of numbered images, as frames."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from reelmill.errors import SampleError
from reelmill.sources.image_folders import frame_files
from reelmill_extractors.video.timing import Timed


def timed_images(folder: Path, fps: Fraction) -> Iterator[Timed[Path]]:
    return (Timed(path, index / fps, (index + 1) / fps) for index, path in enumerate(frame_files(folder)))


def read_image(path: Path, flags: int) -> np.ndarray:
    # Given a file, OpenCV pads a truncated JPEG with grey. Given bytes, it refuses.
    image = cv2.imdecode(np.fromfile(path, np.uint8), flags) if path.stat().st_size else None
    if image is None:
        raise SampleError(f"{path.name} is damaged, or is no image. Replace it")
    return image
