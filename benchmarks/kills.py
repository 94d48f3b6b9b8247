"""Kill a run at 50 random moments, and compare its store with an unbroken run's: python -m benchmarks.kills

In turn a worker, the driver and all processes get SIGKILL, and the driver gets SIGTERM. The videos are loose and in a
tar.gz, and some are long enough to be split. Whenever a store is complete, it is compared and a new one is begun.
"""

import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.archives import tar_bytes
from tests.comparing import stored_rows
from tests.processes import kill_tree, living, wait_until
from tests.project import Project
from tests.videos import drifting

KILLS = 50
# One in this many strikes while Ray starts. The others come within so many seconds of the first file being opened.
EARLY_EVERY = 7
WORKING_SECONDS = 1.5


def fill(project):
    lengths = [600, 400, *range(10, 70, 2)]
    paths = [
        project.add(f"{n}.mp4", drifting(frames, height=96, width=128, seed=n)) for n, frames in enumerate(lengths)
    ]
    (project.folder / "videos/half.tar.gz").write_bytes(tar_bytes({p.name: p.read_bytes() for p in paths[::2]}, "gz"))
    for path in paths[::2]:
        path.unlink()


def strike(run, kind):
    workers = [child for child in run.children(recursive=True) if "Actor" in child.name()]
    if kind == "worker" and workers:
        random.choice(workers).kill()
        # The run gets a moment to recover, and is then stopped too, so that every kill finds work to do.
        time.sleep(random.uniform(0, 2 * WORKING_SECONDS))
        run.terminate()
    elif kind == "everything":
        kill_tree(run)
    else:
        run.send_signal(signal.SIGTERM if kind == "sigterm" else signal.SIGKILL)


def kill_once(project, number):
    """The kind of kill, or None if the run had finished."""
    kind = ("worker", "driver", "everything", "sigterm")[number % 4]
    earlier = set(project.files("*.tmp"))
    run = project.start("run")
    if number % EARLY_EVERY:
        wait_until(lambda: set(project.files("runs/*/*.tmp")) - earlier or run.poll() is not None)
    time.sleep(random.uniform(0, WORKING_SECONDS * (1 if number % EARLY_EVERY else 3)))
    with suppress(psutil.NoSuchProcess):
        if run.poll() is None:
            children = run.children(recursive=True)
            strike(run, kind)
            run.communicate()
            wait_until(lambda: not living(children), seconds=20)
            return kind
    return None


def compare(project, expected):
    assert project.json("run")["failed"] == {}
    assert project.json("verify")["damaged"] == {}
    assert stored_rows(project.open()) == expected
    assert not project.files("runs/*/*") + project.files("parts/*/*/*")
    litter = len(project.files("*.tmp"))
    shutil.rmtree(project.folder / "features")
    return litter


with tempfile.TemporaryDirectory() as folder:
    random.seed(0)
    project = Project(folder)
    kills = Counter()
    litter = []
    fill(project)
    project.configure(store="unbroken").command("run")
    expected = stored_rows(project.open())
    project.configure(run={"workers": 2, "threads": 1, "device": "cpu", "segment_frames": 64})
    while kills.total() < KILLS:
        kills.update(filter(None, [kill_once(project, kills.total())]))
        if kills.total() == KILLS or not project.plan().jobs:
            litter.append(compare(project, expected))
    print(f"{kills.total()} kills: {dict(kills)}. No process was left.")
    print(
        f"All {len(litter)} stores equal the unbroken one bit for bit, with {sum(litter)} temporary files left for gc."
    )
