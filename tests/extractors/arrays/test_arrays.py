import h5py
import numpy as np
import pytest
from scipy.io import savemat

from reelmill.errors import SampleError
from reelmill_extractors.arrays.operator import Arrays

VALUES = np.array([[0.5, -1.25], [2.125, 3], [1000, 0.001]])
CLEAN = "time,x,y\n0.0,0.5,-1.25\n0.1,2.125,3\n0.2,1000,1e-3\n"


def read(path, **settings):
    return np.concatenate([rows.data for rows in Arrays(**{"rate": 10} | settings).read(path, {})])


def test_every_kind_of_file_gives_the_same_stream(project):
    folder = project.folder / "sensor"
    folder.mkdir()
    np.save(folder / "a.npy", VALUES)
    np.savez(folder / "b.npz", feats=VALUES)
    savemat(folder / "c.mat", {"d_iner": VALUES})
    (folder / "d.CSV").write_text(CLEAN)
    for name, values in (("e.h5", VALUES), ("f.mat", VALUES.T)):
        with h5py.File(folder / name, "w") as file:
            file["data"] = values
    project.configure({"sensor": {"op": "arrays", "path": "sensor", "rate": "25/16", "row_seconds": 1}}).run()
    assert list(project.open()["sensor"]) == list("abcdef")
    for stream in project.open()["sensor"].values():
        assert np.allclose(stream.data, VALUES)
        assert np.allclose(stream.end_seconds, [1, 1.64, 2.28])


@pytest.mark.parametrize("name", ["all.npz", "all.h5"])
def test_one_file_keyed_by_id_recomputes_only_what_changed(project, name):
    def save(arrays):
        if name.endswith("npz"):
            np.savez(project.folder / name, **arrays)
        else:
            with h5py.File(project.folder / "new", "w") as file:
                file.update(arrays)
            (project.folder / "new").replace(project.folder / name)
        result = project.run()
        return result.computed, result.cached

    project.configure({"face": {"op": "arrays", "path": name}})
    assert save({"a.1": np.arange(3), "dir/b": np.ones((1, 3))}) == (2, 0)
    assert save({"a.1": np.arange(3), "dir/b": np.zeros((1, 3))}) == (1, 1)
    assert {key: s.between(5, 6).data.tolist() for key, s in project.open()["face"].items()} == {
        "a.1": [[0, 1, 2]],
        "dir/b": [[0, 0, 0]],
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        "Logger 7\n,,\n" + CLEAN.replace("\n", ",\n\n") + ",,\n",
        CLEAN.replace("y\n", "y\ns,g,g\n"),
        CLEAN.replace("time,x,y", ",0,1"),
        CLEAN.replace("time", ""),
        "# logger 7\n" + CLEAN.replace("0.0,", "#DIV/0!,"),
        CLEAN.replace("time", "Time (s)"),
        "0.5,-1.25\n2.125,3\n1000,0.001",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert np.allclose(read(tmp_path / "a.csv"), VALUES)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (CLEAN.replace("2.125", "high"), {}, 'line 3 has "high"'),
        (CLEAN.replace("2.125", ""), {}, "empty cells"),
        (CLEAN.replace(",3", ""), {}, "line 3 has 2 cells"),
        (CLEAN.replace("1000", '"1,000"'), {}, "decimal mark or not"),
        (CLEAN, {"columns": ["z"]}, "no column z"),
        (CLEAN, {"rate": None}, "Set `rate`"),
        (CLEAN.replace("0.1,2.125,3", ",,"), {}, "line 3 is empty"),
        (CLEAN.replace("0.5,-1.25", "ERR,ERR"), {}, 'line 2 has "ERR"'),
        ("", {}, "no rows"),
    ],
)
def test_faults_in_tables_are_named(tmp_path, text, settings, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(SampleError, match=message):
        read(tmp_path / "a.csv", **settings)


def test_variables_axes_and_columns_can_be_chosen(tmp_path):
    savemat(tmp_path / "a.mat", {"d_skel": np.arange(24).reshape(2, 3, 4), "other": 1})
    with pytest.raises(SampleError, match=r"d_skel, other\. Set `key`"):
        read(tmp_path / "a.mat")
    assert read(tmp_path / "a.mat", key="d_skel", time_axis=-1)[1].tolist() == [[1, 5, 9], [13, 17, 21]]
    (tmp_path / "a.csv").write_text(CLEAN)
    assert np.allclose(read(tmp_path / "a.csv", columns=["Y", "x"]), VALUES[:, ::-1])


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, []], object))
    np.savez(tmp_path / "a.npz", np.array([{}, []], object))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(SampleError, match="cannot be read as an array of numbers"):
            read(tmp_path / name)
