"""Folders of numbered images, each of which is one video."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from reelmill.errors import SampleError, listing
from reelmill.utils.files import names_in

NUMBERED_IMAGE = re.compile(r"(?![.]|flow_|[xy]_)(.*?)(\d+)(\D*\.(?:jpe?g|png|bmp|tiff?|webp|p[gp]m))", re.IGNORECASE)


def image_series(names: Iterable[str]) -> dict[str, list[tuple[int, str]]]:
    """`img_#.jpg` -> its numbered files, for each series of two or more. denseflow's flow images are not frames."""
    series = defaultdict(list)
    for match in filter(None, map(NUMBERED_IMAGE.fullmatch, names)):
        series[f"{match[1]}#{match[3]}".lower()].append((int(match[2]), match[0]))
    return {pattern: sorted(files) for pattern, files in series.items() if len(files) > 1}


def frames_in(folder: Path) -> list[str]:
    return [name for files in image_series(names_in(folder)).values() for _, name in files]


def numbered_frames(folder: Path) -> list[tuple[int, Path]]:
    """Each image's number and path, in order."""
    series = image_series(os.listdir(folder))  # noqa: PTH208
    if len(series) != 1:
        raise SampleError(f"it holds {len(series)} series of images ({listing(sorted(series), 3)}). Give each a folder")
    return [(number, folder / name) for number, name in series.popitem()[1]]
