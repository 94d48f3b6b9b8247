import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reelmill.workspace.alignment import rows_at


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(3, 5)), min_size=1, max_size=12))
def test_a_time_finds_the_row_that_covers_it(gaps_and_lengths):
    starts, ends = np.cumsum(gaps_and_lengths).reshape(-1, 2).T
    seconds = np.arange(ends[-1] + 2) + 0.5
    rows, covered = rows_at(seconds, starts, ends)
    inside = (starts <= seconds[:, None]) & (seconds[:, None] < ends)
    assert np.array_equal(covered, inside.any(axis=1))
    assert np.array_equal(rows[covered], inside.argmax(axis=1)[covered])


def test_a_strided_stream_covers_its_strides_but_not_a_real_gap():
    starts = np.array([0, 8, 16, 24, 64, 72.0])
    rows, covered = rows_at(np.array([3, 5, 27, 40, 62, 90.0]), starts, starts + 1)
    assert covered.tolist() == [True, True, True, False, True, False]
    assert rows[covered].tolist() == [0, 1, 3, 4]


def test_utd_mhad_loads_into_one_store_and_aligns(project, data):
    def files(kind):
        return str(data / "utd_mhad" / kind / "a1_s[12]_t1.*")

    stages = {
        "depth": {"op": "depth", "path": files("depth")},
        "skeleton": {"op": "arrays", "path": files("skeleton"), "rate": 30},
        "inertial": {"op": "arrays", "path": files("inertial"), "rate": 50},
    }
    assert project.configure(stages, videos=[]).run().computed == 2
    aligned = project.open().aligned("a1_s1_t1", list(stages), rate=10)
    assert [array.shape[1:] for array in aligned.data.values()] == [(120, 160), (20, 3), (6,)]
    skeleton, inertial = (np.load(data / f"utd_mhad/{kind}/a1_s1_t1.npy") for kind in ("skeleton", "inertial"))
    # Row 4 spans 0.4 to 0.5 s.
    assert np.allclose(aligned.data["skeleton"][4], skeleton[13])
    assert np.allclose(aligned.data["inertial"][4], inertial[22])
    assert aligned.valid["skeleton"].sum() == round(len(skeleton) / 3)
    assert not aligned.data["skeleton"][~aligned.valid["skeleton"]].any()
