import numpy as np
import pytest

from reelmill import UserError


def run(project, table, second=2.0):
    np.savez(project.folder / "x.npz", **{"a": np.ones((4, 1)), "walk/b": np.full((4, 1), second)})
    (project.folder / "lengths.csv").write_text(table)
    return project.configure({"x": {"op": "arrays", "path": "x.npz", "durations": "lengths.csv"}}).run()


@pytest.mark.parametrize(
    "table",
    [
        "video,duration\na,2\nwalk/b,90",
        "Lengths\n\nFile name;Length (ms)\nA.MP4;2000\nvideos\\walk\\b.avi;90000",
        "id,n_frames,fps,label\na,50,25,sit\nb,2700,30,walk",
        "video,frames,duration\na,1,0:02\nb,1,1:30",
    ],
)
def test_rows_are_spread_over_each_samples_duration(project, table):
    run(project, table)
    streams = project.open()["x"]
    assert streams["a"].end_seconds.tolist() == [0.5, 1, 1.5, 2]
    assert streams["walk/b"].start_seconds.tolist() == [0, 22.5, 45, 67.5]


def test_a_missing_row_fails_its_sample_until_it_is_added(project):
    assert "lengths.csv has no duration for it" in run(project, "video,duration\na,2").failed["walk/b"]
    assert not run(project, "video,duration\na,4\nb,8").failed
    assert project.open()["x"]["a"].end_seconds[-1] == 4


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("video,size\na,2", "no header row with the columns video and duration"),
        ("video,frames\na,50", "lengths.csv:2: the length is in frames"),
        ("video,duration\na,0", 'lengths.csv:2: a video cannot last "0"'),
        ("video,duration\na,1\na,2", 'lengths.csv:3: "a" is listed above with another length'),
        ("video,duration\na,1\nb,2", "different lengths to a, walk/b, which hold the same x"),
    ],
)
def test_a_table_that_would_give_wrong_times_is_refused(project, table, message):
    with pytest.raises(UserError, match=message):
        run(project, table, second=1.0)
