import hashlib
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill.store import pack_tables
from reelmill.store.pack_files import read_index
from reelmill.store.pack_tables import PackTable


def name_of(number, is_absence):
    return f"{hashlib.sha256(bytes(number)).hexdigest()}.{'json' if is_absence else 'h5'}"


@pytest.mark.parametrize("comment", [b"", b"made by another program"])
@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_a_table_finds_what_zipfile_does(tmp_path_factory, monkeypatch, comment, kinds):
    monkeypatch.setattr(pack_tables, "RECORDS_AT_ONCE", 4)
    folder = tmp_path_factory.mktemp("stage")
    for number, is_absence in enumerate(kinds):
        with ZipFile(folder / f"pack-{number % 3:016x}.zip", "a") as archive:
            archive.writestr(name_of(number, is_absence), bytes(number))
            archive.comment = comment
    table = PackTable(folder)
    expected = {name: entry for pack in folder.iterdir() for name, entry in read_index(pack).items()}
    assert {name: table.find(name) for name in expected} == expected
    assert table.find(name_of(0, not kinds[0])) is table.find(name_of(99, False)) is None
    assert len(table.digests(are_absences=True)) == sum(kinds)
