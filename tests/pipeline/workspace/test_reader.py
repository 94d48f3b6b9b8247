import shutil

import numpy as np
import pytest

import reelmill
from tests.project import FRAMES, MOTION_STAGES, Project


def test_a_copied_store_opens_without_videos_weights_or_heavy_libraries(project, seeded_weights, tmp_path):
    shutil.copy(seeded_weights["frames"], project.folder / "rgb.pt")
    project.add("cats/a.mp4")
    project.configure(
        {"frames": FRAMES, "rgb": {"op": "i3d", "input": "frames", "weights": "rgb.pt", "size": 32}}
    ).run()
    laptop = Project(tmp_path / "elsewhere/laptop")
    shutil.copy(project.config, laptop.config)
    shutil.copytree(project.folder / "features", laptop.folder / "features")
    script = """
import sys, reelmill
print(reelmill.open()["rgb"]["cats/a"].data.shape, {"torch", "cv2", "ray", "av", "numba"} & set(sys.modules))
"""
    assert laptop.python("-c", script).stdout == "(1, 1024) set()\n"
    assert laptop.json("plan")["cached"] == 1


def test_a_sample_is_found_by_any_unambiguous_name(project):
    for seed, name in enumerate(["cat/000.mp4", "dog/000.mp4", "dog/001.mp4"]):
        project.add(name, seed=seed)
    (project.folder / "videos/bad.mp4").touch()
    project.configure().run()
    features = project.open()
    motion = features["motion"]
    assert list(features) == ["flow", "motion"]
    assert list(motion) == ["cat/000", "dog/000", "dog/001"]
    assert motion["001.mp4"].columns == motion["videos\\dog\\001.mp4"].columns == motion["dog/001"].columns
    assert "cat/001" not in motion
    for mapping, name, message in (
        (motion, "000", "could be any of cat/000, dog/000"),
        (motion, "bad", "the file is empty"),
        (features, "motoin", 'Did you mean "motion"'),
        (features, "frames", "not stored"),
    ):
        with pytest.raises(KeyError, match=message):
            mapping[name]


def test_configs_that_share_a_store_keep_their_own_samples(project, tmp_path):
    other = Project(tmp_path / "other")
    for seed, each in enumerate((project, other)):
        each.add("a.mp4", seed=seed)
        each.configure(store=str(tmp_path / "store"))
    project.run()
    with pytest.raises(reelmill.UserError, match="Run `reelmill run` first"):
        other.open()["flow"]
    other.run()
    assert not np.array_equal(project.open()["flow"]["a"].data, other.open()["flow"]["a"].data)


def test_changed_settings_never_read_the_old_results(project):
    project.add("a.mp4")
    project.configure().run()
    project.configure(MOTION_STAGES | {"frames": FRAMES | {"fps": 10}})
    with pytest.raises(KeyError, match="not computed"):
        project.open()["motion"]["a"]


def test_listed_videos_that_are_out_of_reach_keep_their_features(project):
    project.add("a.mp4")
    (project.folder / "list.txt").write_text("videos/a.mp4")
    project.configure(videos="list.txt").run()
    shutil.rmtree(project.folder / "videos")
    assert "cannot be read" in project.run().failed["videos/a"]
    assert list(project.open()["motion"]) == ["videos/a"]
