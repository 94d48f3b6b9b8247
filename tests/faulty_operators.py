"""Operators that go wrong on purpose, for files with certain names."""

import ctypes
import os
import time

import numpy as np

from reelmill.operators import Transform
from reelmill_extractors.video.decode import Decode


class FaultyDecode(Decode):
    def read(self, path, facts):
        for rows in super().read(path, facts):
            yield rows
            if path.stem == "segfault":
                ctypes.string_at(0)
            elif path.stem == "hang":
                path.with_suffix(".hanging").touch()
                ctypes.PyDLL(None).sleep(600)  # Keeps the GIL, as a native hang may.
            elif path.stem == "slow":
                time.sleep(1)
            elif path.stem == "once" and not path.with_suffix(".tried").exists():
                path.with_suffix(".tried").touch()
                os.kill(os.getpid(), 9)
        facts["home"] = os.environ["HOME"]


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
