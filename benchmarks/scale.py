"""Commands on many tiny samples, against a tenth as many: python -m benchmarks.scale [COUNT [FOLDER]] [--loose]

Each sample is one small .npy file. Times are whole commands, and memory is the largest process.
A FOLDER keeps the samples and their first run for another time.
With --loose the run packs nothing, so `pack` has it all to do.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import reelmill_command, timed
from reelmill.train.data.folds import grouped_folds
from reelmill.utils.files import files_below
from tests.project import Project

OPEN = "import reelmill; rows = reelmill.open()['rows']; assert len(rows) and rows['7/7'].data.size"
WARM = {"plan": reelmill_command("plan"), "status": reelmill_command("status"), "open": [sys.executable, "-c", OPEN]}


def measured(command, folder):
    """Seconds and megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def best(command, folder):
    return min(measured(command, folder) for _ in range(3))


def fold_seconds(count):
    """With Kinetics' classes, and groups of about three."""
    groups = np.random.default_rng(0).integers(count // 3, size=count)
    return min(timed(grouped_folds, groups % 400, groups, 0, 5)[0] for _ in range(3))


def measure(count, folder, is_loose):
    figures = {}
    if not (folder / "stages.yaml").exists():
        for number in range(count):
            os.makedirs(f"{folder}/rows/{number % 400}", exist_ok=True)  # noqa: PTH103
            np.save(f"{folder}/rows/{number % 400}/{number}", np.float32([number, 1]))
        Project(folder).configure({"rows": {"op": "arrays", "path": "rows"}})
    if not list(folder.glob("features/logs/*.json")):
        figures["run"] = measured(reelmill_command("run", *["--set=run.pack=false"] * is_loose), folder)
    print(f"{count:,} samples are {len(files_below(folder / 'features')):,} files in the store", flush=True)
    figures |= {name: best(command, folder) for name, command in WARM.items()}
    figures |= {name: measured(reelmill_command(name), folder) for name in ("verify", "pack")}
    return figures | {"splitting": (fold_seconds(count), 0)}


def main(count, folder, loose):
    with tempfile.TemporaryDirectory() as temporary:
        small, large = (measure(n, Path(folder or temporary, str(n)), loose) for n in (count // 10, count))
    for name in [name for name in large if name in small]:
        seconds, megabytes = large[name]
        print(f"{name:10} {seconds:7.1f} s {megabytes:5.0f} MB, {seconds / small[name][0]:4.1f} times a tenth as many")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("count", nargs="?", type=int, default=100_000)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--loose", action="store_true")
    main(**vars(parser.parse_args()))
