import threading
import time

import numpy as np
import pytest

from reelmill.executors.resources import Allocation
from reelmill.extraction import run, shared_batches, stage_runner
from reelmill.operators import Device
from tests.project import FLOW, FRAMES, MOTION, Project
from tests.videos import drifting

STAGES = {"frames": FRAMES, "flow": FLOW | {"backend": "opencv"}, "motion": MOTION}


@pytest.fixture
def run_as_on_a_gpu(monkeypatch):
    """Under this name, torch uses the CPU and the worker takes it for a GPU."""

    def pretend(project):
        with monkeypatch.context() as patch:
            patch.setattr(run, "allocate", lambda *_: Allocation(1, Device("cpu:0"), 0))
            return project.run()

    return pretend


def add_clips(project):
    for seed, length in enumerate([1, 2, 9, 20, 21, 22, 9, 30, 140, 17, 5, 18]):
        project.add(f"{seed}.mp4", drifting(length, seed=seed, width=56 if seed == 4 else 48))
    return project


def test_shared_batches_give_what_each_video_gives_alone(
    project, tmp_path, seeded_weights, run_as_on_a_gpu, monkeypatch
):
    i3d = {"op": "i3d", "size": 32, "stride": 8}
    stages = STAGES | {kind + "_i3d": i3d | {"input": kind, "weights": path} for kind, path in seeded_weights.items()}
    alone = add_clips(Project(tmp_path / "alone")).configure(stages)
    alone.run()
    shares = []
    join = shared_batches._joined
    monkeypatch.setattr(shared_batches, "_joined", lambda parts: shares.append(len(parts)) or join(parts))
    started = time.perf_counter()
    result = run_as_on_a_gpu(add_clips(project).configure(stages))
    assert sum(result.costs.seconds.values()) < 2 * (time.perf_counter() - started)
    assert not result.failed
    assert max(shares) > 1
    for name, streams in alone.open().items():
        assert len(streams) == 12
        for key, expected in streams.items():
            found = project.open()[name][key]
            assert np.array_equal(found.start_seconds, expected.start_seconds)
            assert np.abs(found.data - expected.data).max() <= 1e-4 * np.abs(expected.data).max()


def test_a_bad_video_fails_alone(project, run_as_on_a_gpu):
    add_clips(project).configure(STAGES)
    project.add("3b.mp4", drifting(9, height=2, width=2))
    assert list(run_as_on_a_gpu(project).failed) == ["3b"]
    assert len(project.open()["motion"]) == 12


def test_a_job_that_ran_out_of_memory_beside_others_is_done_alone(project, run_as_on_a_gpu, monkeypatch):
    real = stage_runner.quantise

    def only_alone(*arguments):
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError
        return real(*arguments)

    monkeypatch.setattr(stage_runner, "quantise", only_alone)
    assert not run_as_on_a_gpu(add_clips(project).configure(STAGES)).failed
    assert len(project.open()["motion"]) == 12
