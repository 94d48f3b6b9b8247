"""The fight set as the benchmarks of buckets use it."""

import numpy as np

from benchmarks.common import DATA, FRAMES, WEIGHTS

SOURCE = (DATA / "fight").resolve()
STAGES = {
    "frames": FRAMES,
    "flow": {"op": "tvl1", "input": "frames", "preset": "fast"},
    "motion": {"op": "flow_histogram", "input": "flow"},
    "rgb": {"op": "i3d", "input": "frames", "weights": str(WEIGHTS["frames"].resolve())},
}
EXPERIMENTS = {"both": {"inputs": ["rgb", "motion"], "encoder": "tcn", "fusion": "mean", "seeds": 2, "epochs": 10}}


def configure(project, source, store="features"):
    places = {"videos": str(source), "labels": f"{source}/labels.csv", "store": str(store)}
    return project.configure(STAGES, experiments=EXPERIMENTS, **places)


def count_equal_streams(project, other):
    """How many are equal bit for bit, and how many there are."""
    ours = project.open()
    pairs = [(ours[name].get(key), stream) for name, streams in other.open().items() for key, stream in streams.items()]
    return sum(own is not None and np.array_equal(own.data, stream.data) for own, stream in pairs), len(pairs)
