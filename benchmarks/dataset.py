"""FeatureDataset in one process, against np.load and torch's interpolation. All files are in the page cache."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import timed
from reelmill.train import FeatureDataset
from tests.project import Project

SAMPLES = 1000
STEPS = 32
# The least and the most rows, and the width.
SIZES = {"clips' features": (8, 24, 1024), "sensor readings": (100, 300, 6), "long videos' features": (100, 300, 1024)}


def read_all(read):
    for index in range(SAMPLES):
        read(index)


def compare(folder, least_rows, most_rows, width):
    random = np.random.default_rng(0)
    paths = [folder / f"arrays/{index}.npy" for index in range(SAMPLES)]
    paths[0].parent.mkdir()
    for path in paths:
        np.save(path, random.random((random.integers(least_rows, most_rows), width), np.float32))
    project = Project(folder).configure({"x": {"op": "arrays", "path": "arrays", "rate": 25}})
    project.run()
    streams = project.open()["x"]

    def load_and_resample(index):
        return torch.nn.functional.interpolate(torch.from_numpy(np.load(paths[index])).T[None], STEPS, mode="area")

    dataset = FeatureDataset(project.open(), ["x"], steps=STEPS)
    readers = {
        "FeatureDataset": dataset.__getitem__,
        "its second epoch": dataset.__getitem__,
        "the reader alone": lambda index: streams[str(index)].data,
        "np.load alone": lambda index: np.load(paths[index]),
        "np.load and interpolate": load_and_resample,
    }
    return {name: SAMPLES / timed(read_all, read)[0] for name, read in readers.items()}


def measure():
    torch.set_num_threads(1)
    for title, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            rates = compare(Path(folder), *size)
        ratio = rates["FeatureDataset"] / rates["np.load and interpolate"]
        figures = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
        yield f"{title}, samples a second: {figures}: {ratio:.1f}x"
