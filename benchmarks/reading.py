"""Random 16-row windows through the reader, against np.load of whole files. Both are in the page cache."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import timed
from tests.project import FLOW, FRAMES, Project
from tests.videos import drifting

VIDEOS = 8
ROWS = 2000
WINDOW = 16
READS = 2000


def measure():
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        for seed in range(VIDEOS):
            project.add(f"{seed}.mp4", drifting(2, height=16, width=16, seed=seed).repeat(ROWS // 2, axis=0))
        wide = {"op": "flow_histogram", "input": "flow", "window": 1, "stride": 1, "grid": 8, "bins": 16}
        project.configure({"frames": FRAMES, "flow": FLOW | {"store": False}, "wide": wide}).run()
        streams = project.open()["wide"]
        for name, stream in streams.items():
            np.save(Path(folder, name), stream.data)
        random = np.random.default_rng(0)
        picks = [(str(random.integers(VIDEOS)), random.integers(ROWS - WINDOW)) for _ in range(READS)]
        seconds, _ = timed(lambda: sum(streams[name][row : row + WINDOW].data.sum() for name, row in picks))
        peer_seconds, _ = timed(
            lambda: sum(np.load(f"{folder}/{name}.npy")[row : row + WINDOW].sum() for name, row in picks)
        )
        yield (
            f"{streams['0'].shape}: {1000 * seconds / READS:.2f} ms a window, "
            f"np.load {1000 * peer_seconds / READS:.2f} ms: {peer_seconds / seconds:.1f}x"
        )
