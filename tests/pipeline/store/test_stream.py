import json
import pickle
from contextlib import suppress

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill import UserError
from reelmill.store.stream_file import open_stream
from reelmill.store.writer import Encoding, StreamWriter
from reelmill.streams import Rows

DATA = np.random.default_rng(0).normal(size=(50, 1000)).astype(np.float32)


def write(path, data=DATA, block=7):
    writer = StreamWriter(path, Encoding())
    for start in range(0, len(data), block):
        index = np.arange(start, min(start + block, len(data)))
        writer.append(Rows(data[index], index / 2, index / 2 + 1, index == 49))
    assert not path.exists()
    writer.commit([{"op": "test"}], {"source": {}})
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("store") / "a.h5")


@given(st.slices(60), st.slices(60))
def test_slices_behave_like_numpys(path, first, second):
    part = open_stream(path)[first][second]
    assert np.array_equal(part.data, DATA[first][second])
    assert np.array_equal(part.start_seconds, np.arange(50)[first][second] / 2)
    assert part.shape == DATA[first][second].shape


def test_between_gives_the_rows_that_overlap(path):
    stream = pickle.loads(pickle.dumps(open_stream(path)))
    assert stream.between(1.0, 2.5).start_seconds.tolist() == [0.5, 1.0, 1.5, 2.0]
    assert len(stream.between(100, 200)) == 0
    assert np.array_equal(stream[-1], DATA[-1])
    assert np.array_equal(np.asarray(stream), DATA)


def test_bare_h5py_reads_flow_as_the_docs_say(project):
    project.add("a.mp4")
    project.configure().run()
    flow = project.open()["flow"]["a"]
    with h5py.File(flow.columns.path) as file:
        assert file["data"].dtype == np.int8
        assert file.attrs["format_version"] == 1
        assert np.allclose(file["data"][:] * (file["data"].attrs["int8_bound"] / 127), flow.data)
        assert [step["op"] for step in json.loads(file.attrs["recipe"])] == ["decode", "tvl1"]
        assert json.loads(file.attrs["provenance"])["device"] == "cpu"


def test_a_later_format_is_refused(tmp_path):
    with h5py.File(write(tmp_path / "a.h5"), "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(UserError, match="Upgrade"):
        open_stream(tmp_path / "a.h5")[0]


def test_a_flipped_bit_is_never_read_as_data(tmp_path):
    whole = write(tmp_path / "a.h5", DATA[:3, :20]).read_bytes()
    refused = positions = 0
    for position in range(0, len(whole), 23):
        (tmp_path / "a.h5").write_bytes(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
        stream = open_stream(tmp_path / "a.h5")
        positions = positions + 1
        refused = refused + 1
        with suppress(UserError):
            assert np.array_equal(stream.data, DATA[:3, :20])
            assert stream.end_seconds.tolist() == [1, 1.5, 2]
            assert stream.recipe == [{"op": "test"}]
            refused -= 1
    assert 0 < refused < positions
