from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reelmill
from reelmill import UserError
from reelmill.meaning.searching import ScoredVideo, best_moments
from reelmill.store import stream
from tests.browser import opened
from tests.hub_models import save_tiny
from tests.project import FRAMES
from tests.videos import drifting


def video(name, scores, starts=None):
    starts = np.arange(len(scores), dtype=float) if starts is None else np.array(starts, float)
    return ScoredVideo(name, np.array(scores, float), starts, starts + 1)


def spans(moments):
    return [(each["id"], each["start_seconds"], each["end_seconds"]) for each in moments]


def test_neighbours_merge_and_a_slope_is_no_moment():
    videos = [video("a", [0, 4, 9, 10, 9, 5, 0, 0, 7, 0]), video("b", [0, 8, 8, 8, 0], starts=[0, 1, 2, 9, 10])]
    assert spans(best_moments(videos, 4)) == [("a", 2, 5), ("b", 1, 3), ("b", 9, 10), ("a", 8, 9)]


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=12), min_size=1, max_size=5), st.integers(1, 6))
def test_moments_come_best_first_and_never_touch(scores, most):
    videos = [video(str(number), own) for number, own in enumerate(scores)]
    moments = best_moments(videos, most)
    assert moments[0]["score"] == max(map(max, scores))
    assert [each["score"] for each in moments] == [each["score"] for each in best_moments(videos, 99)[:most]]
    in_order = sorted(spans(moments))
    assert all(one[0] != other[0] or one[2] < other[1] for one, other in pairwise(in_order))


def test_the_command_reads_in_blocks_and_writes_a_page(project, monkeypatch):
    save_tiny(project.folder / "model", "clip")
    for seed in range(3):
        project.add(f"{seed}.mp4", drifting(24, seed=seed) // (1 + seed))
    looks = {"op": "image_features", "input": "frames", "model": "model", "stride": 2}
    project.configure({"frames": FRAMES, "looks": looks}).run()
    text = "<b>hop</b>"
    results = project.json("search", text, "--page", "found.html", "--top", 3)["results"]
    monkeypatch.setattr(stream, "BLOCK_BYTES", 200)
    calls = reelmill.Project(project.config)
    assert spans(calls.search(text, top=3)["results"]) == spans(results)
    with pytest.raises(UserError, match="not one of reelmill's pages"):
        calls.search(text, page=project.config)
    with opened(project.folder / "found.html") as page:
        assert page.locator("h1").inner_text().startswith(text)
        assert page.locator("img").count() == len(results) == 3


def test_a_stage_without_text_is_refused(project):
    project.add("a.mp4")
    calls = reelmill.Project(project.configure().config)
    with pytest.raises(UserError, match=r"No stored stage of .* knows text"):
        calls.search("a hop")


def test_plain_descriptions_find_real_clips(project, data, hub):
    clip = {
        "op": "video_features",
        "input": "frames",
        "model": "microsoft/xclip-base-patch32",
        "window": 32,
        "stride": 128,
    }
    project.configure(
        {"frames": FRAMES | {"fps": 25, "short_side": 256}, "clip": clip}, videos=str(data / "clips")
    ).run()
    wanted = {
        "a man plays cricket": "cricket",
        "someone lifts a heavy barbell": "clean_and_jerk",
        "a person shoots a basketball": "basketball",
        "a woman puts on eye make-up": "makeup",
    }
    for text, name in wanted.items():
        assert name in reelmill.Project(project.config).search(text)["results"][0]["id"].lower()
