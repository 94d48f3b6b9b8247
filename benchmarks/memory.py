"""A Ray worker's peak memory for 30 minutes of video, against 3 minutes."""

import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import reelmill_command, two_stream_stages
from tests.project import Project
from tests.videos import drifting


def worker_peak_megabytes(minutes):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        loop = list(drifting(48, height=32, width=48))
        project.add("long.mp4", [loop[index % len(loop)] for index in range(minutes * 60 * 25)])
        project.configure(
            two_stream_stages(short_side=32, stride=1000), run={"workers": 1, "threads": 1, "device": "cpu"}
        )
        run = psutil.Popen(reelmill_command("run"), cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak_kilobytes = 0
        while run.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):
                for worker in (child for child in run.children(recursive=True) if "Actor" in child.name()):
                    status = Path(f"/proc/{worker.pid}/status").read_text()
                    peak_kilobytes = max(peak_kilobytes, int(re.search(r"VmHWM:\s*(\d+)", status)[1]))
            time.sleep(0.2)
        assert run.returncode == 0
        assert peak_kilobytes
        return peak_kilobytes / 1000


def measure():
    short = worker_peak_megabytes(3)
    long = worker_peak_megabytes(30)
    yield f"{long:.0f} MB for 30 minutes, {short:.0f} MB for 3: {long / short - 1:+.1%}"
