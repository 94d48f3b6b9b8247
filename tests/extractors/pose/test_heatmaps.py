import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill.errors import SampleError
from reelmill.streams import StreamType
from reelmill.utils.skeletons import COCO_17, limbs_of
from reelmill_extractors.pose.heatmaps import Heatmaps
from tests.references.looped_heatmaps import looped_maps


def render(keypoints, facts=None, kind="arrays", **settings):
    renderer = Heatmaps(**settings).renderer(np.array(keypoints, np.float32), StreamType.of(kind), facts or {})
    return renderer(slice(None))


def peaks(maps):
    return [divmod(int(each.argmax()), maps.shape[-1])[::-1] for each in maps]


@given(st.integers(4, 64), st.sampled_from([0.3, 0.6, 2.0]), st.integers(1, 3), st.integers(0, 999))
def test_maps_equal_the_looped_definition(size, sigma, people, seed):
    random = np.random.default_rng(seed)
    keypoints = random.uniform((-6, -6, -0.2), (size + 6, size + 6, 1), (2, people, 17, 3)).astype(np.float32)
    keypoints[0, 0, 1, :2] = keypoints[0, 0, 0, :2] + 0.3
    found = render(keypoints, {"frame_size": [size, size]}, "pose", size=size, sigma=sigma, maps="both", compact=False)
    expected = np.concatenate(
        [looped_maps(keypoints.astype(float), size, sigma, limbs) for limbs in (None, COCO_17)], axis=1
    )
    assert np.allclose(found, expected, atol=2e-5)


def test_the_compact_crop_is_one_padded_square_round_everyone():
    # The box is 40 by 80 round (120, 140), so the square runs from (70, 90) to (170, 190).
    frames = [[[[100, 100, 1], [0, 0, 0]]], [[[140, 180, 0.5], [120, 140, 1]]]]
    maps = render(frames, {"frame_size": [320, 240]}, size=50)
    assert peaks(maps[:, 0]) == [(15, 5), (35, 45)]
    assert maps[:, 0].max(axis=(1, 2)).tolist() == [1, 0.5]
    assert not maps[0, 1].any()


def test_3d_joints_are_projected_with_y_up():
    joints = [[[0, 0.8, 3], [0.4, -0.8, 3], [0, 0, 2.2]]]
    assert peaks(render(joints, size=20, third="depth")[0]) == [(8, 2), (12, 18), (8, 10)]
    assert peaks(render(joints, size=20, third="depth", view="side")[0]) == [(14, 2), (14, 18), (6, 10)]


def test_utd_mhads_reversed_spine_is_recognised(data):
    joints = np.load(data / "utd_mhad/skeleton/a1_s1_t1.npy")
    for order in (range(20), [3, 2, 1, 0, *range(4, 20)]):
        limbs = np.array(limbs_of("kinect20", joints[:, order, :2]))
        assert np.linalg.norm(np.diff(joints[0, order][limbs], axis=1), axis=2).max() < 0.6


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((3, 9), {}, "shape"),
        ((3, 9, 3), {}, "third"),
        ((3, 9, 2), {"maps": "limbs"}, "Give `limbs`"),
        ((3, 9, 2), {"layout": "coco17"}, "has 9 joints"),
    ],
)
def test_what_cannot_be_guessed_is_asked_for(shape, settings, message):
    with pytest.raises(SampleError, match=message):
        render(np.ones(shape), **settings)


def test_rendered_on_read_equals_stored(project):
    joints = np.random.default_rng(0).normal(size=(150, 25, 3))
    joints[:50] = 0
    np.save(project.folder / "a.npy", joints)
    maps = {"op": "heatmaps", "input": "joints", "size": 32, "maps": "both"}
    stages = {"joints": {"op": "arrays", "path": "a.npy", "rate": 30}, "maps": maps}
    project.configure(stages).run()
    stored = project.open()["maps"]["a"]
    project.configure(stages | {"maps": maps | {"store": False}}, store="other").run("maps")
    lazy = project.open()["maps"]["a"]
    assert lazy.shape == (150, 49, 32, 32)
    assert lazy.recipe == stored.recipe
    assert np.array_equal(pickle.loads(pickle.dumps(lazy)).data, stored.data)
    assert np.array_equal(lazy[90:40:-7].data, stored.data[90:40:-7])
    assert not len(lazy[5:5].data)
    assert lazy.valid.tolist() == stored.valid.tolist() == [False] * 50 + [True] * 100
    assert stored.columns.path.stat().st_size < stored.data.nbytes / 5
