import numpy as np
import pytest

from reelmill.errors import SampleError
from reelmill_extractors.arrays.operator import Arrays

ROWS = 20
READINGS = np.random.default_rng(0).normal(size=(ROWS, 2)).round(3)
RAMP = np.arange(ROWS)
NOISE = np.random.default_rng(1).normal(size=ROWS).round(2)


def read(tmp_path, title, values, **settings):
    header = [] if title is None else [f"{title},x,y"]
    lines = [f"{value},{x},{y}" for value, (x, y) in zip(values, READINGS, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(header + lines))
    return np.concatenate([rows.data for rows in Arrays(rate=10, **settings).read(tmp_path / "a.csv", {})])


@pytest.mark.parametrize(
    ("title", "values"),
    [
        ("epoch (ms)", 1.7e12 + 20 * RAMP),
        ("Elapsed time", RAMP / 50),
        ("PacketCounter", (RAMP + 250) % 256),
        ("SampleTimeFine", 5000 + 166 * RAMP),
        ("t", RAMP / 50),
        ("frame_id", RAMP),
        ("loggingTime(txt)", ["2026-01-31 10:00:00"] * ROWS),
        ("host", 1.7e9 + RAMP),
        (None, 31.5 + RAMP / 50),
        ("t_rel", RAMP / 50),
        ("millisSinceBoot", 20 * RAMP),
        ("No.", RAMP),
        ("day", [31] * ROWS),
        (None, (RAMP / 30).round(2)),
        ("label_encoded", [2] * ROWS),
        ("is_fall", [0] * ROWS),
        ("label", [2] * ROWS),
        ("Class", RAMP % 3),
        ("activityID", RAMP // 7),
        ("activity", ["walk"] * ROWS),
        ("subject_id", [4] * ROWS),
    ],
)
def test_clocks_classes_and_ids_are_no_readings(tmp_path, title, values):
    assert np.allclose(read(tmp_path, title, values), READINGS)


@pytest.mark.parametrize(
    "title",
    ["index_finger_x", "index", "time_to_contact", "frame_energy", "T", "activity", "target_x", "Na", "inf", None],
)
def test_readings_with_such_titles_are_kept(tmp_path, title):
    assert np.allclose(read(tmp_path, title, NOISE), np.column_stack([NOISE, READINGS]))


@pytest.mark.parametrize(
    ("title", "values"),
    [("T", [21] * ROWS), ("T", 20 + RAMP // 8 / 10), ("T1", 20 + RAMP / 10), ("index", [512] * ROWS)],
)
def test_a_reading_that_rests_or_creeps_up_in_one_file_is_kept(tmp_path, title, values):
    assert np.allclose(read(tmp_path, title, values)[:, 0], values)


def test_a_column_that_may_be_either_is_named(tmp_path):
    with pytest.raises(SampleError, match='"activity" may be a class or a reading'):
        read(tmp_path, "activity", (10 * NOISE).round())


def test_all_columns_can_be_asked_for(tmp_path):
    assert read(tmp_path, "time", RAMP, columns="all").shape == (ROWS, 3)


def test_columns_are_refused_for_a_file_without_titles(tmp_path):
    np.save(tmp_path / "a.npy", READINGS)
    with pytest.raises(SampleError, match="`columns` picks by title"):
        list(Arrays(rate=10, columns=["x"]).read(tmp_path / "a.npy", {}))


def test_a_run_says_which_columns_it_left_out(project):
    (project.folder / "a.csv").write_text("time,x,label\n0,0.5,1\n1,0.25,1\n")
    project.configure({"sensor": {"op": "arrays", "path": "a.csv", "rate": 1}})
    assert 'sensor reads x, and leaves out "time" (a clock' in project.command("run", "--inline").stderr


def test_a_column_of_words_is_left_out(tmp_path):
    assert np.allclose(read(tmp_path, "remark", ["checked", ""] * (ROWS // 2)), READINGS)


def test_a_row_of_totals_is_left_out(tmp_path):
    assert np.allclose(read(tmp_path, "time", [*RAMP[:-1], "Total"]), READINGS[:-1])
