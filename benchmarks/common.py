"""Where the benchmarks' data lies, and how they time things."""

import os
import sys
import time
from pathlib import Path

DATA = Path(__file__).parent / "data"
WEIGHTS = {"frames": DATA / "weights/rgb.pt", "flow": DATA / "weights/flow_from_rgb.pt"}


def timed(function, *arguments, **options):
    """Seconds, and the result."""
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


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
