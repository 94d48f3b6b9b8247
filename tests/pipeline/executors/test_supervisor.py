import os
from pathlib import Path

import numpy as np

from tests.helpers import FRAMES, MOTION_STAGES, drifting, numbered, relative_error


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


def test_a_crash_or_a_hang_costs_only_that_video(project):
    project.install(faulty="tests.faulty_operators:FaultyDecode")
    for extra, name in enumerate(["segfault", "hang", "slow", "once", "healthy"]):
        project.add(f"{name}.mp4", numbered(112 + extra))
    project.configure({"frames": {"op": "faulty"}}, run={"stall_seconds": 5, "workers": 2, "device": "cpu"})
    result = project.json("run", status=1)
    assert result["computed"] == 3
    assert "crashed" in result["failed"]["segfault"] and "no progress for 5 s" in result["failed"]["hang"]
    status = project.json("status")
    assert (status["cached"], status["to_do"], status["failed"]) == (3, 2, result["failed"])
    stored = [path.read_bytes() for path in (project.folder / "features/streams").rglob("*.h5")]
    assert len(stored) == 3 and all(os.fsencode(f'"home": "{Path.home()}"') in content for content in stored)


def test_weights_that_do_not_load_stop_the_run_and_blame_no_video(project):
    project.add("a.mp4")
    (project.folder / "bad.pt").write_text("not a checkpoint")
    project.configure({"frames": FRAMES, "rgb": {"op": "i3d", "input": "frames", "weights": "bad.pt"}})
    assert "bad.pt is damaged" in project.command("run", status=2).stderr
    assert project.json("status")["failed"] == {}
