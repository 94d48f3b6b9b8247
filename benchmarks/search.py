"""`search` over a million stored rows, against np.load and a matrix product. All are in the page cache."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import reelmill
from benchmarks.common import timed
from reelmill.heads import Head
from reelmill.meaning.searching import search
from tests.project import Project

ROWS = 1_000_000
WIDTH = 512
VIDEOS = (500, 5000)


def compare(folder):
    """In a process of its own, for the sake of its peak memory."""
    text = np.random.default_rng(1).normal(size=(1, WIDTH)).astype(np.float32)
    head = Head(["text"], text / np.linalg.norm(text), np.zeros(1), 100.0)
    seconds, moments = timed(lambda: search(reelmill.open(folder / "stages.yaml")["x"], head, 10))
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    def best_cosine(path):
        rows = np.load(path)
        return (rows @ head.weight[0] / np.linalg.norm(rows, axis=1)).max()

    peer_seconds, best = timed(lambda: max(folder.glob("arrays/*.npy"), key=best_cosine))
    assert best.stem == moments[0]["id"]
    print(f"{seconds:.1f} s in {peak_gigabytes:.2f} GB, np.load {peer_seconds:.1f} s: {peer_seconds / seconds:.1f}x")


def measure():
    random = np.random.default_rng(0)
    for videos in VIDEOS:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "arrays").mkdir()
            for number in range(videos):
                np.save(Path(folder, f"arrays/{number}"), random.random((ROWS // videos, WIDTH), np.float32))
            Project(folder).configure({"x": {"op": "arrays", "path": "arrays", "rate": 2}}).command("run")
            command = [sys.executable, "-m", "benchmarks.search", folder]
            yield f"{videos:,} videos: {subprocess.check_output(command, text=True).strip()}"


if __name__ == "__main__":
    compare(Path(sys.argv[1]))
