"""Each test reads an export as the other project's loader does."""

import json
import pickle
import pickletools
import runpy
from types import SimpleNamespace

import cv2
import h5py
import numpy as np
import pytest
import yaml

import reelmill
from reelmill import UserError
from tests.project import FLOW, FRAMES, MOTION, MOTION_STAGES, Project
from tests.videos import drifting

LABELS = """video,label,start,end,split
cat/a.1,high jump,0.4,1.2,validation
cat/a.1,dive,1.6,2.0,validation
dog/b c,dive,0.8,1.6,test
dog/b c,Ambiguous,0.0,0.4,test
gone,dive,0,1,test
"""


def stages(fps=25, **window):
    shape = {"window": 16, "stride": 16} | window
    return {
        "frames": FRAMES | {"fps": fps},
        "flow": FLOW,
        "rgb": MOTION | shape,
        "motion": MOTION | shape | {"grid": 1},
    }


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("exports"))
    project.add("cat/a.1.mp4", drifting(60, (2, -1)))
    project.add("dog/b c.mp4", drifting(60, seed=1), fps=30)
    (project.folder / "labels.csv").write_text(LABELS)
    return project


@pytest.fixture
def export(shared, tmp_path):
    def export(format_name, chosen_stages, *names, labels="labels.csv", **options):
        shared.configure(chosen_stages, labels=labels).run()
        return reelmill.Project(shared.config).export(format_name, tmp_path / "out", *names, **options)

    return export


def joined(project, sample):
    return np.hstack([project.open()[name][sample].data for name in ("rgb", "motion")])


@pytest.mark.parametrize("window", [{"stride": 8}, {"stride": 4, "window": 21, "edges": "center"}])
def test_actionformer_and_its_config_put_each_row_at_its_true_time(shared, export, window):
    result = export("actionformer", stages(None, **window))
    config = yaml.safe_load((result.folder / "config.yaml").read_text())
    dataset = SimpleNamespace(**config["dataset"])
    database = json.loads((result.folder / dataset.json_file).read_text())["database"]
    assert (config["train_split"], config["val_split"], dataset.num_classes) == (["validation"], ["test"], 2)
    assert database["b c"]["annotations"] == [{"segment": [0.8, 1.6], "label": "dive", "label_id": 0}]
    for name, video in database.items():
        rows = np.load(f"{dataset.feat_folder}/{name}{dataset.file_ext}")
        stream = shared.open()["rgb"][name]
        assert np.array_equal(rows, joined(shared, name))
        assert rows.shape[1] == dataset.input_dim
        centres = (np.arange(len(rows)) * dataset.feat_stride + dataset.num_frames / 2) / video["fps"]
        assert np.allclose(centres, (stream.start_seconds + stream.end_seconds) / 2)
    assert result.notes[1:] == ["Left out 1 sample with labels but no file: gone."]


def test_opentad_gets_its_config_and_annotations(shared, export):
    folder = export("opentad", stages(stride=4)).folder
    config = runpy.run_path(folder / "config.py")
    video = json.loads((folder / "annotations.json").read_text())["database"]["b c"]
    assert (video["subset"], video["frame"], video["duration"]) == ("validation", 50, 2.0)
    assert (config["feature_stride"], config["offset_frames"]) == (4, 8)
    assert (folder / config["class_map"]).read_text() == "dive\nhigh jump\n"
    assert (folder / config["block_list"]).is_file()
    assert np.array_equal(np.load(config["data_path"] + "b c.npy"), joined(shared, "b c"))


def test_wtalc_gets_arrays_that_match_by_position(shared, export):
    folder = export("wtalc", stages()).folder
    arrays = {path.stem: np.load(path, allow_pickle=True) for path in folder.rglob("*.npy")}
    assert np.array_equal(arrays.pop("Thumos14reduced-I3D-JOINTFeatures")[1], joined(shared, "b c"))
    assert {name: array.tolist() for name, array in arrays.items()} == {
        "videoname": [b"a.1", b"b_c"],
        "subset": [b"validation", b"test"],
        "classlist": [b"dive", b"high jump"],
        "duration": [[2.4], [2.0]],
        "segments": [[[0.4, 1.2], [1.6, 2.0]], [[0.8, 1.6]]],
        "labels": [["high jump", "dive"], ["dive"]],
        "labels_all": [["dive", "high jump"], ["dive"]],
    }
    assert next(folder.rglob("Ambiguous_test.txt")).read_text() == "b_c  0.0 0.4\n"


def test_cola_also_from_published_features(shared, export, project):
    folder = export("cola", stages()).folder
    assert np.array_equal(np.load(folder / "features/test/flow/b c.npy"), shared.open()["motion"]["b c"].data)
    assert (folder / "split_train.txt").read_text() == "a.1\n"
    cfg = runpy.run_path(folder / "config.py", {"cfg": SimpleNamespace()})["cfg"]
    assert (cfg.CLASS_DICT, cfg.FEATS_DIM) == ({"dive": 0, "high jump": 1}, 80)

    published = {
        s: {"op": "arrays", "path": [f"{folder}/features/{r}/{s}" for r in ("train", "test")], "rate": "25/16"}
        for s in ("rgb", "flow")
    }
    project.configure(published, labels=cfg.GT_PATH).run()
    again = reelmill.Project(project.config).export("actionformer", project.folder / "again").folder
    assert np.array_equal(np.load(again / "features/b c.npy"), joined(shared, "b c"))
    assert json.loads((again / "annotations.json").read_text())["database"]["b c"]["fps"] == pytest.approx(25)


def test_mstcn_gets_a_label_for_every_row(shared, export):
    folder = export("mstcn", stages(15, window=21, stride=1, edges="center")).folder
    assert (folder / "splits/train.split1.bundle").read_text() == "a_1.txt\n"
    assert (folder / "mapping.txt").read_text() == "0 background\n1 dive\n2 high_jump\n"
    expected = ["background"] * 6 + ["high_jump"] * 12 + ["background"] * 6 + ["dive"] * 6 + ["background"] * 6
    assert (folder / "groundTruth/a_1.txt").read_text().split("\n")[:-1] == expected
    assert np.array_equal(np.load(folder / "features/a_1.npy"), joined(shared, "a.1").T)


def test_denseflow_has_the_motion_at_the_right_pair(project):
    project.add("cat/a b.mp4", drifting(2, (3, 0)).repeat(6, axis=0) * np.uint8([1, 1, 0]))
    project.configure().run()
    folder = reelmill.Project(project.config).export("denseflow", project.folder / "out").folder
    config = runpy.run_path(folder / "config.py")["flow"]
    name, pairs, label = (folder / "test_flow.txt").read_text().split()
    assert (pairs, label, (folder / "test_rgb.txt").read_text().split()[1]) == ("11", "-1", "12")
    paths = [
        f"{config['data_prefix']['img']}/{name}/{config['filename_tmpl'].format('x', n + config['start_index'])}"
        for n in range(11)
    ]
    speeds = [np.median(cv2.imread(path, cv2.IMREAD_GRAYSCALE)) * 40 / 255 - 20 for path in paths]
    assert np.allclose(speeds, [0] * 5 + [3] + [0] * 5, atol=0.2)
    assert cv2.imread(folder / "frames" / name / "img_00012.jpg").mean(axis=(0, 1)).argmin() == 0


def test_pyskl_comes_in_and_goes_out(project):
    random = np.random.default_rng(0)
    items = [
        {
            "frame_dir": f"S001C001P00{n}R001A00{n}",
            "label": n - 1,
            "img_shape": (480, 640),
            "original_shape": (480, 640),
            "total_frames": 9,
        }
        | {
            "keypoint": random.uniform(0, 480, (n, 9, 17, 2)).astype("f2"),
            "keypoint_score": random.random((n, 9, 17)).astype("f2"),
        }
        for n in (1, 2, 3)
    ]
    (project.folder / "in.pkl").write_bytes(pickle.dumps({"split": {}, "annotations": items}))
    project.configure({"pose": {"op": "pyskl", "path": "in.pkl", "max_people": 3}}, labels="ntu60_xsub").run()
    content = (
        reelmill.Project(project.config).export("pyskl", project.folder / "out").folder / "annotations.pkl"
    ).read_bytes()
    names = [item["frame_dir"] for item in items]
    np.testing.assert_equal(
        pickle.loads(content), {"split": {"train": names[:2], "test": names[2:]}, "annotations": items}
    )
    # NumPy 1 has no such module.
    assert not any("_core" in str(argument) for _, argument, _ in pickletools.genops(content))


def test_npy_and_hdf5_hold_what_the_reader_gives(shared, export, tmp_path):
    folder = export("npy", MOTION_STAGES, "flow").folder
    flow = shared.open()["flow"]["a.1"]
    assert np.array_equal(np.load(folder / "flow/cat/a.1.npy"), flow.data)
    assert np.array_equal(np.load(folder / "times/flow/cat/a.1.npy")[:, 1], flow.end_seconds)
    assert shared.json("export", "hdf5", tmp_path / "one")["stages"] == ["motion"]
    with h5py.File(tmp_path / "one/features.h5") as file:
        assert np.array_equal(file["motion/dog/b c/data"], shared.open()["motion"]["b c"].data)
        assert json.loads(file["motion"].attrs["recipe"])[-1]["op"] == "flow_histogram"


@pytest.mark.parametrize(
    ("format_name", "chosen", "message"),
    [
        ("wtalc", stages(stride=4), "stride of 4 and 25 fps. Set `fps: 25` in decode, and `window: 16, stride: 16"),
        ("cola", stages(None), "needs rows of 0.64 s"),
        ("mstcn", stages(), "`window: 21, stride: 1, edges: center`"),
        ("opentad", stages() | {"motion": MOTION}, "the same `window` and `stride`"),
        ("opentad", stages() | {"third": MOTION}, "Choose among rgb, motion, third with --stage"),
        ("pyskl", stages(), "pyskl takes pose"),
        ("actionformr", stages(), 'Did you mean "actionformer"'),
    ],
)
def test_a_cache_that_does_not_fit_is_refused_and_nothing_is_left(export, tmp_path, format_name, chosen, message):
    with pytest.raises(UserError, match=message):
        export(format_name, chosen)
    assert not (tmp_path / "out").exists()


def test_clashing_names_variable_rates_and_full_folders_are_refused(project):
    for seed, name in enumerate(["train/cat/000", "train/dog/000", "test/cat/1", "test/dog/2"]):
        project.add(f"{name}.mp4", drifting(20, seed=seed), ticks=[*range(10), *range(10, 60, 5)])
    api = reelmill.Project(project.configure().config)
    out = project.folder / "out"
    project.run()
    for arguments, options, message in (
        (["opentad", out], {}, '"train/cat/000" and "train/dog/000" would both be "000"'),
        (["opentad", out], {"full_names": True}, "not evenly spaced at one rate. Set `fps`"),
        (["npy", project.folder], {}, "is not an empty folder"),
    ):
        with pytest.raises(UserError, match=message):
            api.export(*arguments, **options)
    project.configure(MOTION_STAGES | {"frames": FRAMES | {"fps": 10}}).run()
    assert "each covers its whole video" in api.export("opentad", out, full_names=True).notes[0]
    assert (out / "features/train_dog_000.npy").exists()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("video,label,start,end,split\na.1,x,10,30,train\nb c,y,4,22,test", "in seconds, not in frames"),
        ("video,label,strat,end,split\na.1,x,0,1,train", 'none called "start"'),
        ("video,label,onset,offset,Train/Test\na.1,x,,,train\nb c,y,0,1,test", "have labels without a start"),
    ],
)
def test_labels_that_would_give_wrong_segments_are_refused(export, tmp_path, table, message):
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(UserError, match=message):
        export("actionformer", stages(), labels=str(tmp_path / "labels.csv"))


def test_numbered_classes_keep_their_order_and_their_numbers(project):
    project.add("a.mp4")
    project.add("b.mp4", seed=1)
    (project.folder / "labels.csv").write_text("video,label,split\na,10,train\nb,2,test\nlost,3,train\n")
    project.configure(labels="labels.csv").run()
    folder = reelmill.Project(project.config).export("denseflow", project.folder / "out").folder
    assert [(folder / name).read_text() for name in ("classes.txt", "train_rgb.txt")] == ["2\n3\n10\n", "a 9 2\n"]


def test_no_id_leads_out_of_the_folder(project):
    np.savez(project.folder / "a.npz", **{"../../../escaped": [1.0]})
    project.configure({"a": {"op": "arrays", "path": "a.npz"}}).run()
    assert "outside the export's folder" in project.command("export", "npy", "out", status=2).stderr
    assert not list(project.folder.parent.rglob("escaped*"))
