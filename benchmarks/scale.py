"""A store of 100,000 tiny samples, against one of 10,000: python -m benchmarks.scale

Each sample is one small .npy file. Times are whole commands, and memory is the largest process.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.common import reelmill_command
from tests.project import Project

COUNTS = (10_000, 100_000)
OPEN = "import reelmill; rows = reelmill.open()['rows']; assert len(rows) and rows['7.npy'].data.size"
WARM = {"plan": reelmill_command("plan"), "status": reelmill_command("status"), "open": [sys.executable, "-c", OPEN]}


def measured(command, folder):
    """Seconds and megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def measure(count):
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            os.makedirs(f"{folder}/rows/{number % 400}", exist_ok=True)  # noqa: PTH103
            np.save(f"{folder}/rows/{number % 400}/{number}", np.float32([number, 1]))
        Project(folder).configure({"rows": {"op": "arrays", "path": "rows"}})
        figures = {"run": measured(reelmill_command("run"), folder)}
        figures |= {name: min(measured(command, folder) for _ in range(3)) for name, command in WARM.items()}
        figures["pack"] = measured(reelmill_command("pack"), folder)
        return figures | {f"{name}, packed": min(measured(c, folder) for _ in range(3)) for name, c in WARM.items()}


small, large = map(measure, COUNTS)
for name, (seconds, megabytes) in large.items():
    print(
        f"{name:15} {seconds:6.1f} s {megabytes:5.0f} MB, {seconds / small[name][0]:4.1f} times {COUNTS[0]:,} samples"
    )
print(
    f"run: {1000 * large['run'][0] / COUNTS[1]:.1f} ms a sample, with hashing, dispatch, the work and the synced write"
)
