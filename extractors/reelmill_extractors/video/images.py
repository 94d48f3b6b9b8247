"""A folder of numbered images, as frames."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import cv2
import numpy as np

from reelmill.errors import SampleError
from reelmill.sources.image_folders import numbered_frames
from reelmill_extractors.video.timing import MAX_GAP_SECONDS, Timed

# Numbers such as 20240131235959 are dates, which jump at every minute.
DATE_AND_TIME = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d\d*")


def timed_images(folder: Path, fps: Fraction) -> Iterator[Timed[Path]]:
    """An image stays until the next one is due, so those after a hole in the numbers keep their times."""
    numbers, paths = zip(*numbered_frames(folder), strict=True)
    start = Fraction(0)
    for path, periods in zip(paths, [*periods_between(numbers), 1], strict=True):
        if periods > 1 and periods / fps > MAX_GAP_SECONDS:
            raise SampleError(f"the numbering jumps by over an hour after {path.name}. Number the images in order")
        end = start + periods / fps
        yield Timed(path, start, end)
        start = end


def periods_between(numbers: Sequence[int]) -> list[int]:
    """From each image to the next. The numbers may count in fives, say, or be milliseconds."""
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if not min(steps) or all(DATE_AND_TIME.fullmatch(str(number)) for number in numbers):
        return [1] * len(steps)
    usual_step = min(steps) if min(steps) == math.gcd(*steps) else median_low(steps)
    return [max(1, round(step / usual_step)) for step in steps]


def read_image(path: Path, flags: int) -> np.ndarray:
    # Given a file, OpenCV pads a truncated JPEG with grey. Given bytes, it refuses.
    image = cv2.imdecode(np.fromfile(path, np.uint8), flags) if path.stat().st_size else None
    if image is None:
        raise SampleError(f"{path.name} is damaged, or is no image. Replace it")
    return image
