"""Press Ctrl-C at 100 random moments of `run` and `train`, inline and on Ray: python -m benchmarks.interrupts

Each must end within 5 s, with status 130, no traceback and no process left.
"""

import os
import random
import shutil
import signal
import sys
import tempfile
import time

from tests.processes import living, wait_until
from tests.project import Project
from tests.videos import drifting

INTERRUPTS = int(sys.argv[1]) if len(sys.argv) > 1 else 100
MAX_SECONDS = 5
# Before the first of these, Python itself is still starting.
EARLIEST_SECONDS = 0.15
LATEST_SECONDS = {"--inline": 5, "--json": 11}


def fill(project):
    for number in range(12):
        project.add(f"c{number % 2}/{number}.mp4", drifting(40, (number % 2, 1), seed=number))
    experiments = {"it": {"inputs": ["motion"], "encoder": "tcn", "epochs": 100_000, "seeds": 2}}
    project.configure(experiments=experiments, run={"workers": 2, "threads": 1, "device": "cpu"}).run()
    for number in range(2):
        project.add(f"../long/{number}.mp4", drifting(3000, (3, 1), height=128, width=160, seed=number))


def interrupt(project, command, mode):
    """The seconds that it took to stop, and what went wrong."""
    settings = ["--set", "videos=long", "--set", "store=other"] if command == "run" else []
    process = project.start(command, mode, *settings)
    time.sleep(random.uniform(EARLIEST_SECONDS, LATEST_SECONDS[mode]))
    children = process.children(recursive=True)
    started = time.monotonic()
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate()
    wait_until(lambda: not living(children), seconds=20)
    seconds = time.monotonic() - started
    shutil.rmtree(project.folder / "other", ignore_errors=True)
    is_clean = process.returncode == 130 and seconds <= MAX_SECONDS and "Traceback" not in errors
    return seconds, None if is_clean else f"status {process.returncode} after {seconds:.1f} s\n{errors}"


with tempfile.TemporaryDirectory() as folder:
    random.seed(0)
    project = Project(folder)
    fill(project)
    times = []
    faults = 0
    for number in range(INTERRUPTS):
        command = ("run", "train")[number % 2]
        mode = ("--inline", "--json")[number // 2 % 2]
        seconds, fault = interrupt(project, command, mode)
        times.append(seconds)
        if fault:
            faults += 1
            print(f"{command} {mode}: {fault}", flush=True)
    print(f"{INTERRUPTS - faults} of {INTERRUPTS} stopped cleanly. The slowest took {max(times):.1f} s.")
    sys.exit(bool(faults))
