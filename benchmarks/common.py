"""Where the benchmarks' data lies, and how they time things."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import psutil

DATA = Path(__file__).parent / "data"
WEIGHTS = {"frames": DATA / "weights/rgb.pt", "flow": DATA / "weights/flow_from_rgb.pt"}
YOLOX = (DATA / "onnx/yolox_nano.onnx").absolute()
SMALL_POSE_MODEL = (DATA / "simple_pose.onnx").absolute()
FRAMES = {"op": "decode", "fps": 25, "short_side": 256, "store": False}


def timed(function, *arguments, **options):
    """Seconds, and the result."""
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def measured(command, **options):
    """A command's minutes and the peak memory of all its processes, in words, and what it prints."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
    peak_bytes = 0
    output = None
    while output is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            # A page that processes share counts once.
            sizes = [each.memory_full_info().pss for each in (parent, *parent.children(recursive=True))]
            peak_bytes = max(peak_bytes, sum(sizes))
        with suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return f"{(time.perf_counter() - started) / 60:.1f} minutes, {peak_bytes / 1e9:.1f} GB", output


def two_stream_stages(short_side=256, stride=16):
    i3d = {
        f"{kind}_i3d": {"op": "i3d", "input": kind, "weights": str(path.absolute()), "stride": stride}
        for kind, path in WEIGHTS.items()
    }
    frames = {"op": "decode", "fps": 25, "short_side": short_side, "store": False}
    return {"frames": frames, "flow": {"op": "tvl1", "input": "frames"}, **i3d}


def reelmill_command(*arguments, cores=None):
    pinning = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))] if cores else []
    return [*pinning, sys.executable, "-m", "reelmill", *map(str, arguments)]


def run_costs(stages, videos):
    """An inline run on one core: its seconds less the start-up, and each stage's data for all the videos."""
    # The GPU's benchmark uses this module without the pipeline's dependencies.
    from reelmill.extraction.worker import START_UP
    from tests.project import Project

    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder).configure(stages, videos=[str(path.absolute()) for path in videos])
        seconds, result = timed(project.run)
        rows = {name: np.concatenate([s.data for s in streams.values()]) for name, streams in project.open().items()}
    return seconds - result.costs.seconds[START_UP], rows


def median_seconds(function, rounds=9):
    function()
    return median(timed(function)[0] for _ in range(rounds))
