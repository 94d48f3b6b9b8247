import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill.errors import MachineError
from reelmill.executors.queues import Backlog
from reelmill.executors.supervisor import Supervisor
from tests.comparing import relative_error
from tests.project import FRAMES, MOTION_STAGES
from tests.scripted_cluster import RayError, ScriptedCluster
from tests.videos import drifting, numbered


def test_inline_equals_ray(project, seeded_weights):
    i3d = {"op": "i3d", "input": "flow", "weights": seeded_weights["flow"], "size": 32}
    for seed in range(3):
        project.add(f"{seed}.mp4", drifting(33, seed=seed))
    project.configure(MOTION_STAGES | {"i3d": i3d}, store="inline").run()
    inline = project.open()
    project.configure(MOTION_STAGES | {"i3d": i3d}, store="ray")
    assert project.json("run") == {"computed": 3, "cached": 0, "failed": {}}
    ray = project.open()
    for sample_id in "012":
        assert np.array_equal(ray["flow"][sample_id].data, inline["flow"][sample_id].data)
        assert relative_error(ray["i3d"][sample_id].data, inline["i3d"][sample_id].data) < 1e-4


def faulty(project, *names, **run):
    project.install(faulty="tests.faulty_operators:FaultyDecode")
    for extra, name in enumerate(names):
        project.add(f"{name}.mp4", numbered(112 + extra))
    return project.configure({"frames": {"op": "faulty"}}, run={"workers": 2, "device": "cpu", **run})


def test_a_crash_or_a_hang_costs_only_that_video_and_only_once(project):
    faulty(project, "segfault", "hang", "slow", "killed", "healthy", stall_seconds=5)
    result = project.json("run", status=1)
    assert result["computed"] == 2
    assert "was killed" in result["failed"]["killed"]
    assert "Segmentation fault" in result["failed"]["segfault"]
    assert "no progress for 5 s" in result["failed"]["hang"]
    assert any(os.fsencode(f'"home": "{Path.home()}"') in path.read_bytes() for path in project.files("*.h5"))
    assert "faulty_operators.py" in project.files("*.log")[0].read_text()

    # A kill from outside is never the video's fault, and a stall depends on the setting.
    status = project.json("status")
    assert (status["cached"], status["to_do"], status["failed"]) == (2, 1, result["failed"])
    assert project.json("plan", "--set", "run.stall_seconds=60")["to_do"] == 3


def test_where_nothing_works_no_video_is_blamed(project):
    faulty(project, *(f"segfault{number}" for number in range(12)))
    assert "the machine or a stage is at fault" in project.command("run", status=1).stderr
    assert project.json("plan")["to_do"] == 12


def test_weights_that_do_not_load_stop_the_run_and_blame_no_video(project):
    project.add("a.mp4")
    (project.folder / "bad.pt").write_text("not a checkpoint")
    project.configure({"frames": FRAMES, "rgb": {"op": "i3d", "input": "frames", "weights": "bad.pt"}})
    assert "bad.pt is damaged" in project.command("run", status=2).stderr
    assert project.json("status")["failed"] == {}


def supervise(cluster, jobs):
    supervisor = Supervisor(cluster, None, stall_seconds=600, is_suspect=lambda result: result == "failed")
    return list(supervisor.run(Backlog(range(jobs))))


def ending(result):
    if result == "killed":
        raise RayError
    return MachineError("no room") if result == "machine" else result


@given(st.sampled_from(["a", "ab", "abc"]), st.lists(st.sampled_from(["done", "done", "killed"]), max_size=12))
def test_every_job_ends_exactly_once_whichever_workers_are_killed(nodes, outcomes):
    cluster = ScriptedCluster(nodes, lambda *_: ending(outcomes.pop() if outcomes else "done"))
    results = supervise(cluster, 6)
    assert sorted(job for job, _ in results) == list(range(6))
    for job, result in results:
        tried_on = [node for node, each in cluster.tries if each == job]
        assert result == "done" or (len(tried_on) == 3 and not result.may_be_own_fault)
        assert len(nodes) == 1 or all(first != second for first, second in pairwise(tried_on))


@pytest.mark.parametrize(("result", "most_failed"), [("failed", 8), ("killed", 0), ("machine", 0)])
def test_a_node_that_fails_while_others_succeed_cannot_drain_the_queue(result, most_failed):
    cluster = ScriptedCluster("ab", lambda node, _: ending(result if node == "b" else "done"))
    results = dict(supervise(cluster, 60))
    assert list(cluster.retired) == ["b"]
    assert list(results.values()).count("done") == 60 - most_failed


def test_jobs_that_fail_everywhere_retire_no_node():
    cluster = ScriptedCluster("ab", lambda *_: "failed")
    assert len(supervise(cluster, 40)) == 40
    assert cluster.retired == {}


def test_a_fault_of_the_machine_that_follows_a_job_to_a_second_node_stops_the_run():
    cluster = ScriptedCluster("abc", lambda _, job: ending("done" if job else "machine"))
    with pytest.raises(MachineError, match="no room"):
        supervise(cluster, 3)
    assert len(cluster.retired) == 1


def test_a_node_whose_workers_die_as_they_start_gets_no_job():
    cluster = ScriptedCluster("ab", lambda *_: "done", stillborn="b")
    assert len(supervise(cluster, 9)) == 9
    assert {node for node, _ in cluster.tries} == {"a"}
    assert "die as they start" in cluster.retired["b"]
