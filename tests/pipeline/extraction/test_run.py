import os
import shutil
import tracemalloc

import numpy as np
import pytest

from reelmill import UserError
from reelmill.extraction.run import run_plan
from tests.comparing import relative_error
from tests.project import FLOW, FRAMES, MOTION, MOTION_STAGES
from tests.videos import drifting


def counts(result):
    return result.computed, result.cached, len(result.failed)


def test_a_second_run_does_only_what_is_missing(project):
    project.add("a.mp4")
    assert counts(project.configure().run()) == (1, 0, 0)
    project.add("b.MP4", seed=1)
    assert counts(project.run()) == (1, 1, 0)
    assert counts(project.run()) == (0, 2, 0)


def test_changing_the_stride_reuses_stored_flow_even_without_the_videos(project):
    project.add("a.mp4")
    project.configure().run()
    shutil.rmtree(project.folder / "videos")
    result = project.configure(MOTION_STAGES | {"motion": MOTION | {"stride": 1}}).run()
    assert result.costs.rows == {"motion": 6}
    with pytest.raises(UserError, match="the files are gone"):
        project.configure(MOTION_STAGES | {"flow": FLOW | {"warps": 2}}).run()


def test_replacing_a_video_recomputes_it_even_with_the_same_size_and_date(project):
    paths = [project.add(f"{name}.mp4", seed=seed) for seed, name in enumerate("abc")]
    spare = paths.pop().rename(project.folder / "spare")
    for path in (*paths, spare):
        os.truncate(path, 100_000)
        os.utime(path, (0, 0))
    before = project.configure().run() and project.open()["flow"]["a"].data
    shutil.copy2(spare, paths[0])
    assert counts(project.run()) == (1, 1, 0)
    assert not np.array_equal(project.open()["flow"]["a"].data, before)


def test_moving_renaming_and_copying_recompute_nothing(project):
    project.add("a.mp4")
    project.configure().run()
    (project.folder / "videos").rename(project.folder / "moved")
    (project.folder / "moved/a.mp4").rename(project.folder / "moved/b.mp4")
    shutil.copy(project.folder / "moved/b.mp4", project.folder / "moved/c.mp4")
    assert counts(project.configure(videos="moved").run()) == (0, 2, 0)
    assert list(project.open()["motion"]) == ["b", "c"]


def test_fused_equals_cached(project, seeded_weights):
    i3d = {"op": "i3d", "size": 32, "stride": 4}
    stages = MOTION_STAGES | {
        "frames": {"op": "decode"},
        "rgb_i3d": i3d | {"input": "frames", "weights": seeded_weights["frames"]},
        "flow_i3d": i3d | {"input": "flow", "weights": seeded_weights["flow"]},
    }
    project.add("a.mp4", drifting(37))
    project.configure(stages, store="fused").run()
    fused = project.open()
    project.configure(stages, store="stepwise")
    for name in stages:
        assert project.run(name).costs.rows.keys() == {name}
    for name, stream in ((name, project.open()[name]["a"]) for name in stages):
        assert relative_error(stream.data, fused[name]["a"].data) <= (1e-6 if "i3d" in name else 0)
        assert np.array_equal(stream.end_seconds, fused[name]["a"].end_seconds)
        assert stream.provenance["source"] == fused[name]["a"].provenance["source"]


@pytest.fixture
def run_with_bad_videos(project):
    project.add("good.mp4")
    (project.folder / "videos/empty.mp4").touch()
    (project.folder / "videos/text.webm").write_text("<html>404</html>")
    (project.folder / "videos/link.mp4").symlink_to("nowhere")
    return project.configure().run()


def test_bad_videos_fail_with_reasons(run_with_bad_videos):
    result = run_with_bad_videos
    assert counts(result) == (1, 0, 3)
    assert "empty" in result.failed["empty"]
    assert "not a video" in result.failed["text"]
    assert "failed text" in result.log.read_text()


def test_bad_videos_are_tried_again_only_on_request(project, run_with_bad_videos):
    assert not project.plan().jobs
    assert project.run().failed == run_with_bad_videos.failed
    assert len(project.plan(retry_failed=True).jobs) == 2


def test_a_repaired_video_is_tried_again(project, run_with_bad_videos):
    project.add("empty.mp4", seed=1)
    assert counts(project.run()) == (1, 1, 2)
    assert counts(project.configure(MOTION_STAGES | {"new": MOTION | {"grid": 1}}).run()) == (2, 0, 2)


def test_sources_with_the_same_recipe_are_counted_apart(project):
    for name, count in (("a", 2), ("b", 1)):
        np.savez(project.folder / name, *np.random.default_rng(count).random((count, 3)))
    project.configure({name: {"op": "arrays", "path": f"{name}.npz"} for name in "ab"})
    assert project.run().costs.rows == {"a": 2, "b": 1}
    assert [project.plan().counts[name]["cached"] for name in "ab"] == [2, 1]


def test_a_video_that_changes_after_planning_is_not_stored_under_its_old_hash(project):
    project.add("a.mp4")
    plan = project.configure().plan()
    project.add("a.mp4", drifting(12))
    assert "changed while" in run_plan(plan, inline=True).failed["a"]
    assert not [path for path in (project.folder / "features/streams").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("how", "reason"), [("raises", "ZeroDivisionError"), ("nan", "NaN"), ("short", "8 rows for 9")]
)
def test_a_failing_stage_spares_the_other_branches(project, how, reason):
    project.add("a.mp4")
    project.install(broken="tests.faulty_operators:Broken")
    project.configure({"frames": FRAMES, "bad": {"op": "broken", "input": "frames", "how": how}} | MOTION_STAGES)
    assert reason in project.json("run", "--inline", status=1)["failed"]["a"]
    stages = project.json("status")["stages"]
    assert (stages["motion"]["cached"], stages["bad"]["cached"]) == (1, 0)


@pytest.mark.parametrize("weights", ["i3d.rgb_kinetics400", "missing.pt"])
def test_missing_weights_stop_a_run_before_it_starts(project, weights):
    project.add("a.mp4")
    project.configure(MOTION_STAGES | {"rgb": {"op": "i3d", "input": "frames", "weights": weights}})
    with pytest.raises(UserError, match=rf"stages.rgb: .*/{weights}"):
        project.run()
    assert not (project.folder / "features").exists()
    assert project.run("motion").computed == 1


def test_an_empty_folder_is_an_error_that_says_what_was_ignored(project):
    (project.folder / "videos").mkdir()
    (project.folder / "videos/notes.pdf").touch()
    with pytest.raises(UserError, match=r"Found nothing.*1 \.pdf"):
        project.configure().run()


def test_memory_does_not_grow_with_length(project):
    def peak_bytes(frames):
        project.add("a.mp4", drifting(40, height=96, width=128)[np.arange(frames) // 20 % 40])
        tracemalloc.start()
        assert project.run().computed == 1
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    project.configure(MOTION_STAGES | {"motion": MOTION | {"stride": 400}})
    peak_bytes(40)
    assert peak_bytes(1000) < 1.2 * peak_bytes(200)
