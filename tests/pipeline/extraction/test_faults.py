"""Real processes, killed and starved. Whatever happens, the next run ends with an unbroken run's store."""

import os
import signal
import stat
import time

import psutil
import pytest

from tests.processes import living, wait_until, with_mount
from tests.project import FLOW, MOTION, Project
from tests.videos import drifting

STAGES = {"frames": {"op": "faulty", "store": False}, "flow": FLOW, "motion": MOTION}
RUN = {"workers": 2, "threads": 1, "device": "cpu", "segment_frames": 32}


def fill(project):
    project.install(faulty="tests.faulty_operators:FaultyDecode")
    project.add("held.mp4", drifting(100))
    project.add("short.mp4", seed=1)
    return project.configure(STAGES, run=RUN)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    project = fill(Project(tmp_path_factory.mktemp("unbroken")))
    (project.folder / "videos/go").touch()
    project.command("run", "--inline", "--set", "run.segment_frames=1000")
    return rows_of(project)


def rows_of(project):
    """The reader needs the test's operator, which only its commands have."""
    script = (
        "import reelmill, tests.comparing as c, zlib; print(zlib.crc32(repr(c.stored_rows(reelmill.open())).encode()))"
    )
    return project.python("-c", script).stdout


def held(project):
    """Start a run, and return it and its worker once a segment is stored and the next is half written."""
    run = fill(project).start("run")
    holding = wait_until(lambda: list(project.folder.glob("videos/*.holding")))
    wait_until(lambda: project.files("parts/*/*/*.h5") and project.files("*.tmp"))
    return run, psutil.Process(int(holding[0].stem))


def finish(project, unbroken):
    (project.folder / "videos/go").touch()
    assert project.json("run", "--inline")["failed"] == {}
    assert rows_of(project) == unbroken
    assert {path.parts[len(project.folder.parts) + 1] for path in project.files()} == {"streams", "manifests", "logs"}


def test_a_worker_that_is_killed_mid_write_is_replaced(project, unbroken):
    run, worker = held(project)
    worker.kill()
    (project.folder / "videos/go").touch()
    assert "2 computed" in run.communicate(timeout=120)[0]
    finish(project, unbroken)


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.kill, signal.SIGKILL, -9), (os.kill, signal.SIGTERM, 143), (os.killpg, signal.SIGINT, 130)],
)
def test_a_stopped_driver_leaves_no_process_and_resumes_by_segment(project, unbroken, send, number, status):
    run, _ = held(project)
    children = run.children(recursive=True)
    started = time.monotonic()
    send(run.pid, number)
    assert "Traceback" not in run.communicate(timeout=30)[1]
    assert run.returncode == status
    wait_until(lambda: not living(children), seconds=20 - (time.monotonic() - started))
    assert bool(project.files("*.tmp")) == (number == signal.SIGKILL)
    finish(project, unbroken)
    assert project.json("status")["last_run"]["rows"]["flow"] < 100


def test_a_suspended_driver_does_not_take_its_workers_for_stalled(project):
    project.install(faulty="tests.faulty_operators:FaultyDecode")
    project.add("slow.mp4", drifting(160))
    run = project.configure({"frames": {"op": "faulty"}}, run={"stall_seconds": 4, "device": "cpu"}).start("run")
    writing = wait_until(lambda: project.files("runs/*/*.tmp"))
    run.suspend()
    time.sleep(6)
    run.resume()
    while run.poll() is None:
        assert set(project.files("runs/*/*.tmp")) <= set(writing)
        time.sleep(0.05)
    assert run.returncode == 0


def test_two_runs_share_a_host_and_a_store_and_gc_spares_them(project, unbroken):
    first, _ = held(project)
    second = project.start("run")
    wait_until(lambda: len(project.files("lease.json")) == 2)
    before = set(project.files("parts/*/*/*"))
    assert project.json("gc", "--delete", "--set", "stages.flow.warps=1")["stale"] == []
    assert before <= set(project.files())
    (project.folder / "videos/go").touch()
    assert [run.communicate(timeout=120) and run.returncode for run in (first, second)] == [0, 0]
    finish(project, unbroken)


def test_a_video_that_changes_while_it_is_read_is_stored_only_as_what_it_became(project):
    run = fill(project).start("run", "--inline")
    wait_until(lambda: list(project.folder.glob("videos/*.holding")))
    parts = project.files("parts/*/*/*")
    project.add("held.mp4", drifting(100, seed=5))
    (project.folder / "videos/go").touch()
    assert "failed held: flow: the file changed while it was being read" in run.communicate(timeout=120)[0]
    assert project.files("parts/*/*/*") == parts
    assert project.json("run", "--inline") == {"computed": 1, "cached": 1, "failed": {}}


@pytest.mark.parametrize("kilobytes", [12, 40, 100])
def test_a_full_disk_stops_the_run_and_blames_no_video(project, unbroken, kilobytes):
    fill(project)
    (project.folder / "videos/go").touch()
    (project.folder / "small").mkdir()
    # The mount ends with the command, so the store is copied out of it.
    project.prefix = with_mount("-t", "tmpfs", "-o", f"size={kilobytes}k", "none", project.folder / "small")
    project.prefix += ["sh", "-c", '"$@"; status=$?; cp -r small features; exit $status', "sh"]
    stderr = project.command("run", "--inline", "--set", "store=small", status=1).stderr
    assert "No space left on device. Finished work is safe" in stderr
    assert len(list(filter(None, stderr.splitlines()))) < 4
    project.prefix = []
    assert project.json("status")["failed"] == {}
    finish(project, unbroken)


def test_a_read_only_store_can_be_used_but_not_filled(project):
    project.add("a.mp4")
    project.configure().run()
    project.prefix = with_mount("--bind", "-o", "ro", project.folder / "features", project.folder / "features")
    assert project.json("run")["cached"] == project.json("status")["cached"] == 1
    assert project.json("verify") == {"checked": 2, "damaged": {}}
    project.add("b.mp4", seed=1)
    assert "cannot be written: Read-only file system" in project.command("run", status=1).stderr


def test_files_follow_the_umask(project):
    project.add("a.mp4", drifting(70))
    project.add("b.mp4")
    project.prefix = ["sh", "-c", 'umask 002; exec "$@"', "sh"]
    project.configure(run=RUN).command("run")
    for command in ("status", "pack"):
        project.command(command)
        modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in project.folder.glob("features/**/*")}
        assert modes == {(True, 0o775), (False, 0o664)}
