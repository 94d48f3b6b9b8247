"""Operators that go wrong on purpose, for files with certain names."""

import ctypes
import os
import time
from typing import Annotated

import numpy as np

from reelmill.operators import NamesWeights, Transform
from reelmill_extractors.video.decode import Decode


class FaultyDecode(Decode):
    def read(self, path, facts):
        for number, rows in enumerate(super().read(path, facts)):
            yield rows
            if path.stem.startswith("segfault") or os.environ.get("IS_BAD_NODE"):
                ctypes.string_at(0)
            elif path.stem == "hang":
                path.with_suffix(".hanging").touch()
                ctypes.PyDLL(None).sleep(600)  # Keeps the GIL, as a native hang may.
            elif path.stem == "slow":
                time.sleep(1)
            elif path.stem == "killed":
                os.kill(os.getpid(), 9)
            elif path.stem.startswith("held") and number == 4:
                _hold(path)
        facts.update({"home": os.environ["HOME"]} if path.stem == "healthy" else {})


def _hold(path):
    """Say which process has this file half done, and wait until the test lets it go on."""
    if not (path.parent / "go").exists():
        (path.parent / f"{os.getpid()}.holding").touch()
    while not (path.parent / "go").exists():
        time.sleep(0.02)


class Whereabouts(Transform):
    """Each row is 1 on a worker that was given a GPU. With `weights`, it counts as a network."""

    version = 1
    takes = ("frames", "features")
    gives = "features"

    weights: Annotated[str | None, NamesWeights()] = None

    def setup(self, device, weights):
        return lambda windows: np.full((len(windows), 1), device.is_gpu, np.float32)


class Broken(Transform):
    version = 1
    takes = ("frames",)
    gives = "features"

    how: str

    def setup(self, device, weights):
        return {
            "raises": lambda windows: 1 / 0,
            "nan": lambda windows: np.full((len(windows), 1), np.nan),
            "short": lambda windows: np.zeros((len(windows) - 1, 1)),
        }[self.how]
