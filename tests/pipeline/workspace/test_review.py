"""A store of reelmill 0.1 in which some streams are wrong."""

import shutil
import warnings
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import reelmill
from reelmill import UserError

OUTDATED = {
    "combed": "it is interlaced",
    "late": "its picture starts late",
    "still": "it ends on a long frame",
    "zipped/hdr": "it is HDR",
    "two_tracks": "another track",
    "large": "could not follow fast motion in frames of 272x264",
    "t0": "epoch was taken for a reading",
}


@pytest.fixture
def old(tmp_path):
    """`plain` and the tables after t0 were read rightly. `clocked` is a second folder of tables, all with a clock."""
    ZipFile(Path(__file__).with_name("format_1_outdated.zip")).extractall(tmp_path)
    return reelmill.Project(tmp_path / "stages.yaml")


def stamps(project):
    return {path: path.stat().st_mtime_ns for path in project.config.store.glob("streams/*/*/*.h5")}


def test_plan_names_exactly_the_outdated_samples_with_their_reasons(old):
    outdated = old.plan().outdated
    assert outdated.keys() == OUTDATED.keys()
    assert [name for name, reason in OUTDATED.items() if reason not in outdated[name]] == []


def test_only_the_stages_that_changed_are_to_do(old):
    stages = old.plan().stages
    assert {name: stages[name].to_do for name in ("small", "flow", "table")} == {"small": 5, "flow": 6, "table": 1}


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_run_gives_the_rows_of_a_fresh_store(old, is_packed):
    if is_packed:
        old.pack()
    assert old.run(inline=True).computed == len(OUTDATED)
    fresh = reelmill.Project(old.path, {"store": "fresh"})
    fresh.run(inline=True)
    for stage in ("small", "table"):
        for name, stream in fresh.open()[stage].items():
            assert np.array_equal(old.open()[stage][name].data, stream.data), name
            assert np.array_equal(old.open()[stage][name].end_seconds, stream.end_seconds), name
    assert old.plan().to_do == 0


def test_streams_that_were_right_are_not_touched(old):
    before = stamps(old)
    old.run(inline=True)
    assert len(before.items() - stamps(old).items()) == 5 + 6 + 1


def test_the_old_rows_are_kept_until_gc(old):
    old.run(inline=True)
    assert len(list(old.config.store.rglob("*.outdated"))) == 12
    old.gc(delete=True)
    assert not list(old.config.store.rglob("*.outdated"))


def test_the_reader_opens_them_with_a_warning(old):
    with pytest.warns(UserWarning, match="t0: epoch was taken for a reading"):
        assert old.open()["table"]["t0"].shape == (6, 2)


def test_nothing_is_exported_from_them(old, tmp_path):
    with pytest.raises(UserError, match="table has outdated rows"):
        old.export("npy", tmp_path / "out", "table")


def test_without_the_files_everything_stays(old, tmp_path):
    shutil.rmtree(tmp_path / "videos")
    shutil.rmtree(tmp_path / "tables")
    assert "whose files are not here" in " ".join(old.plan().notes)
    assert old.run(inline=True).computed == 0
    with warnings.catch_warnings(action="error"):
        assert len(old.open()["flow"]) == 7


def test_what_is_made_from_an_unchecked_stream_is_checked_when_the_file_is_back(old, tmp_path):
    more = reelmill.Project(old.path, {"stages.motion.op": "flow_histogram", "stages.motion.input": "flow"})
    (tmp_path / "videos").rename(tmp_path / "away")
    more.run("motion", inline=True)
    (tmp_path / "away").rename(tmp_path / "videos")
    assert more.plan().stages["motion"].to_do == 6


def test_a_model_that_was_trained_on_a_clock_still_predicts_as_it_did(old, tmp_path):
    result = reelmill.Project(tmp_path / "clocked.yaml").predict("it", tmp_path / "clocked/c1.csv")
    assert result["predictions"]["c1"]["scores"]["b"] == pytest.approx(96.7, abs=0.02)


def test_a_model_of_outdated_rows_is_trained_again(old, tmp_path):
    clocked = reelmill.Project(tmp_path / "clocked.yaml")
    fits = set(tmp_path.glob("features/models/fits/*"))
    clocked.run(inline=True)
    clocked.train(inline=True)
    assert len(set(tmp_path.glob("features/models/fits/*")) - fits) == 1
