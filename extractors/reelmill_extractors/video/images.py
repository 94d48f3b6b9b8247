"""A folder of numbered images, as frames."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from reelmill.errors import SampleError
from reelmill.sources.image_folders import numbered_frames
from reelmill_extractors.video.timing import MAX_GAP_SECONDS, Timed

# As in 235959, and in 20240131235959.
TIME_OF_DAY = re.compile(r"([1-9]|1\d|2[0-3])[0-5]\d[0-5]\d")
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
    if not min(steps) or _are_times_of_day(numbers):
        return [1] * len(steps)
    # Holes only lengthen steps, and a few may be shorter, such as the one to the last frame.
    usual_step = sorted(steps)[(len(steps) - 1) // 3]
    # Steps of 2.5 come out as 2 and 3.
    rounding = 1 if usual_step > 1 else 0
    return [1 if step <= usual_step + rounding else round(step / usual_step) for step in steps]


def _are_times_of_day(numbers: Sequence[int]) -> bool:
    """Such numbers jump at every minute."""
    if all(DATE_AND_TIME.fullmatch(str(number)) for number in numbers):
        return True
    minutes = {number // 100 for number in numbers}
    return len(minutes) > 1 and all(TIME_OF_DAY.fullmatch(str(number)) for number in numbers)


def read_image(path: Path, flags: int) -> np.ndarray:
    # Given a file, OpenCV pads a truncated JPEG with grey. Given bytes, it refuses.
    image = cv2.imdecode(np.fromfile(path, np.uint8), flags) if path.stat().st_size else None
    if image is None:
        raise SampleError(f"{path.name} is damaged, or is no image. Replace it")
    return image
