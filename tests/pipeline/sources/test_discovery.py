import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill import UserError
from reelmill.sources.catalog import Scanner
from reelmill.sources.discovery import Discovery, FoundFile
from reelmill.sources.ids import assign_ids
from reelmill.sources.lookup import SampleLookup
from reelmill.utils.file_kinds import VIDEO_SUFFIXES

FILES = "v/cat/000.mp4 v/dog/000.MP4 v/a.mp4 v/a.avi v/a.b.mp4 v/._a.mp4 v/notes.doc w/cat/000.mp4 w/x.webm w[1]/y.mp4"


@pytest.fixture
def find(tmp_path):
    for name in FILES.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "list.txt").write_bytes(b'\xef\xbb\xbf# mine\r\n\r\n v\\cat\\000.mp4 \r\n"w/x.webm"\r\n')
    return lambda *entries: Scanner(Discovery(VIDEO_SUFFIXES, tmp_path / "features"), None, list).scan(
        entries, tmp_path
    )


@pytest.mark.parametrize(
    ("entries", "ids"),
    [
        (["v"], "a.avi a.b a.mp4 cat/000 dog/000"),
        (["v/**"], "a.avi a.b a.mp4 cat/000 dog/000"),
        (["v/**/*.mp4"], "a a.b cat/000"),
        (["v/c*"], "cat/000"),
        (["v/a.avi"], "a"),
        (["w[1]"], "y"),
        (["list.txt"], "v/cat/000 w/x"),
        (["w", "w/x.webm"], "cat/000 x"),
        (["v/**/000.mp4", "w"], "v/cat/000 w/cat/000 x"),
    ],
)
def test_an_id_is_the_path_below_its_source(find, entries, ids):
    assert list(find(*entries).items) == ids.split()


def test_sources_that_are_called_after_splits_keep_their_names(find, tmp_path):
    (tmp_path / "w").rename(tmp_path / "train")
    (tmp_path / "w[1]").rename(tmp_path / "test")
    assert list(find("train", "test").items) == ["test/y", "train/cat/000", "train/x"]


def test_junk_is_counted(find):
    assert find("v").ignored == {"hidden": 1, ".doc": 1}


def test_links_are_followed_under_their_own_names_and_loops_end(find, tmp_path):
    (tmp_path / "w/kitten").symlink_to("../v/cat")
    (tmp_path / "w/cat/loop").symlink_to("..")
    assert list(find("w").items) == ["cat/000", "kitten/000", "x"]


def test_each_entry_must_hold_something(find):
    with pytest.raises(UserError, match=r"Found nothing to read in .*\*.mov"):
        find("v", "w/*.mov")


@given(st.sets(st.from_regex(r"(a/|b/)?[ab](\.mp4|\.avi){1,3}", fullmatch=True), min_size=1))
def test_every_file_gets_an_id_of_its_own_and_is_found_by_it(names):
    files = [FoundFile(Path("root", name), name, "root") for name in sorted(names)]
    by_id = dict(zip(*assign_ids(files), strict=True))
    assert {file.name for file in by_id.values()} == names
    lookup = SampleLookup((sample_id, file.name) for sample_id, file in by_id.items())
    assert [lookup.find(sample_id) for sample_id in by_id] == list(by_id)


def test_a_file_of_a_far_century_is_a_sample(find, tmp_path):
    os.utime(next((tmp_path / "w").glob("x.*")), (0, 10**10))
    assert "x" in find("w").items
