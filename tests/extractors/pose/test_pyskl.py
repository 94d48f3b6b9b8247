import os
import pickle

import numpy as np
import pytest

from reelmill import UserError

POINTS = np.random.default_rng(0).uniform(1, 100, (3, 5, 17, 2)).astype(np.float16)
SCORES = np.ones((3, 5, 17), np.float16) * np.float16([0.5, 0.125, 0.75])[:, None, None]


def run(project, content, op="pyskl", protocol=4):
    (project.folder / "a.pkl").write_bytes(pickle.dumps(content, protocol))
    return project.configure({"pose": {"op": op, "path": "a.pkl"}}).run()


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda array: array.astype(">f4")])
def test_the_surest_people_are_kept_in_their_order(project, protocol, layout):
    item = {"frame_dir": "a.b", "keypoint": layout(POINTS), "keypoint_score": SCORES, "img_shape": (np.int64(90), 120)}
    nobody = item | {"frame_dir": "empty", "keypoint": POINTS[:0], "keypoint_score": SCORES[:0]}
    assert run(project, {"annotations": [item, nobody]}, protocol=protocol).failed == {}
    stream = project.open()["pose"]["a.b"]
    assert np.array_equal(stream.data[..., :2].swapaxes(0, 1), POINTS[[0, 2]])
    assert stream.data[0, 1, 0, 2] == 0.75
    assert stream.provenance["source"]["frame_size"] == [120, 90]
    assert project.open()["pose"].absent == {"empty"}


def test_3d_joints_are_never_taken_for_scores(project):
    items = [{"frame_dir": "a", "keypoint": np.ones((1, 4, 25, 3), np.float32)}]
    assert "Use `op: pyskl_3d`" in run(project, items).failed["a"]
    assert run(project, items, "pyskl_3d").computed == 1
    assert project.open()["pose"]["a"].shape == (4, 2, 25, 3)


class Call:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def test_no_code_runs(project, tmp_path):
    with pytest.raises(UserError, match=r"it would run \w+\.mkdir"):
        run(project, Call(os.mkdir, (str(tmp_path / "ran"),)))
    for keypoint in (Call(np.save, (str(tmp_path / "ran"), 1)), np.array([[[[None]]]])):
        assert "has no keypoints" in run(project, [{"frame_dir": "a", "keypoint": keypoint}]).failed["a"]
    assert not list(tmp_path.glob("ran*"))


def test_a_folder_with_a_pickle_for_each_video(project):
    (project.folder / "poses").mkdir()
    points = np.random.default_rng(0).uniform(1, 40, (2, 1, 5, 17, 2)).astype(np.float32)
    for name, own in zip("ab", points, strict=True):
        item = {"keypoint": own, "keypoint_score": np.ones((1, 5, 17)), "img_shape": (48, 64), "frame_dir": "tmp"}
        (project.folder / f"poses/{name}.pkl").write_bytes(pickle.dumps(item))
    project.configure({"pose": {"op": "pyskl", "path": "poses", "max_people": 1}}).run()
    assert np.array_equal(project.open()["pose"]["b"].data[:, 0, :, :2], points[1, 0])
