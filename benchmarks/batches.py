"""How full a GPU's batches are with clips of two seconds, when they span videos and when they do not.

No GPU is needed. The operator only waits, as long for any batch, like a device that is far from full.
"""

import tempfile
from pathlib import Path
from unittest.mock import patch

import reelmill
from benchmarks.common import DATA, FRAMES, timed
from reelmill.executors.resources import Allocation
from reelmill.operators import Device
from tests.project import Project

BATCH_SECONDS = (0, 0.1)
WAITING = """
import time
import numpy as np
from reelmill.operators import Transform
from reelmill.windows import Window

class Waiting(Transform):
    version = 1
    takes = ("frames",)
    gives = "features"
    mixes_samples = {mixes}

    def sliding_window(self):
        return Window(16, 16)

    def setup(self, device, weights):
        return lambda windows: time.sleep({seconds}) or np.full((len(windows), 1), len(windows), float)
"""


def run(mixes, seconds):
    """Clips a second, and the mean number of windows in a batch."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "waiting.py").write_text(WAITING.format(mixes=mixes, seconds=seconds))
        stages = {"frames": FRAMES, "sizes": {"op": "waiting", "input": "frames"}}
        config = Project(folder).configure(stages, videos=str((DATA / "fight").absolute())).config
        project = reelmill.Project(config, plugins=[Path(folder, "waiting.py")])
        with patch("reelmill.extraction.run.allocate", lambda *_: Allocation(1, Device("cuda"), 1)):
            run_seconds, _ = timed(project.run, inline=True)
        streams = list(project.open()["sizes"].values())
        batches = sum((1 / stream.data).sum() for stream in streams)
        return len(streams) / run_seconds, sum(map(len, streams)) / batches


def measure():
    for seconds in BATCH_SECONDS:
        (rate, size), (lone_rate, lone_size) = run(True, seconds), run(False, seconds)
        yield f"{1e3 * seconds:.0f} ms a batch: {rate:.0f} clips a second, {rate / lone_rate:.2f}x of one at a time"
        yield f"  {size:.1f} windows a batch, against {lone_size:.1f}"
