import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch.utils.data import DataLoader

from reelmill import UserError
from reelmill.config import load_config
from reelmill.config.methods import FUSIONS
from reelmill.train import FeatureDataset, scheduling, trainer, worker
from reelmill.train import experiments as training
from reelmill.train.classify import fitting
from reelmill.train.classify.task import ClassificationTask
from reelmill.train.experiments import predict
from reelmill.train.results import Wanted
from reelmill.train.saved.finding import latest_folder
from tests.project import MOTION_STAGES, Project
from tests.videos import drifting

# `ramp` tells only whether the class is odd, and `level` only whether it is high. Sample 5 lacks `level`.
ROWS = [(f"s{n}", f"c{n % 4}", f"g{n // 8}", "test" if n >= 48 else "train") for n in range(72)]
STAGES = {
    "ramp": {"op": "arrays", "path": "ramp.npz", "rate": 10},
    "level": {"op": "arrays", "path": "level.npz", "rate": 25},
    "=row": {"op": "arrays", "path": "row.npz"},
}
BOTH = {"inputs": ["ramp", "level"], "epochs": 12}


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sensors"))
    random = np.random.default_rng(0)
    arrays = {"ramp": {}, "level": {}, "row": {}}
    for n, (name, *_) in enumerate(ROWS):
        arrays["ramp"][name] = np.linspace(-1, 1, 8 + n % 5)[:, None] * (-1) ** n + random.normal(
            0, 0.2, (8 + n % 5, 3)
        )
        arrays["level"][name] = 100 + (n % 4 > 1) + random.normal(0, 0.2, (20, 2))
        arrays["row"][name] = np.eye(4)[n % 4] + random.normal(0, 0.1, 4)
    del arrays["level"]["s5"]
    for name, content in arrays.items():
        np.savez(project.folder / name, **content)
    project.configure(STAGES).run()
    return project


@pytest.fixture
def sensors(extracted, tmp_path):
    return Project(shutil.copytree(extracted.folder, tmp_path / "copy"))


def configure(project, rows=ROWS, **experiments):
    (project.folder / "labels.csv").write_text("\n".join(map(",".join, [("video", "label", "group", "split"), *rows])))
    return load_config(project.configure(STAGES, labels="labels.csv", experiments=experiments).config)


def train(project, rows=ROWS, **experiment):
    return training.train(configure(project, rows, it=experiment), inline=True)["it"]


def weights(result):
    return load_file(Path(result["folder"], "model.safetensors"))


def are_equal(first, second):
    return all(np.array_equal(first[name], second[name], equal_nan=True) for name in first)


def test_every_method_combines_what_neither_stream_knows_alone_and_the_saved_model_predicts_the_same(sensors, tmp_path):
    result = train(sensors, **BOTH | {"epochs": 30}, fusion="all")
    assert list(result["fusions"]) == list(FUSIONS)
    assert all(each["accuracy"] < 80 for each in (*result["streams"].values(), result["fusions"]["distill"]))
    # Each stream is half sure of two classes, so the maximum is a three-way tie.
    assert {name for name, each in result["fusions"].items() if each["accuracy"] < 85} <= {"distill", "max"}
    assert "level has no file, failed or is not computed in 1 sample: s5" in result["notes"][0]
    assert 0 < result["fusions"]["dempster_shafer"]["uncertainty"] < 100

    moved = shutil.move(result["folder"], tmp_path / "moved")
    scores = np.load(Path(moved, "scores.npz"))
    for name in ("ramp", "level"):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "s50.npy", np.load(sensors.folder / f"{name}.npz")["s50"])
    shutil.rmtree(sensors.folder)
    for method in ("random_forest", "mfas", "distill"):
        files = [f"{name}={tmp_path / name}" for name in ("ramp", "level")]
        found = predict(moved, files, Wanted(method))["predictions"]["s50"]["scores"]
        expected = 100 * scores[f"fusions/{method}/probabilities"][0, scores["ids"] == "s50"][0]
        assert [found[name] for name in scores["classes"]] == pytest.approx(expected, abs=0.05)
    assert predict(moved, [f"level={tmp_path / 'level'}"], Wanted("gate"))["predictions"]["s50"]["label"] in (
        "c2",
        "c3",
    )


def test_ray_equals_inline_and_the_table_is_written(sensors):
    inline = train(sensors, **BOTH, fusion="mmtm", seeds=2)
    expected = weights(inline)
    shutil.rmtree(sensors.folder / "features/models")
    configure(sensors, it=BOTH | {"fusion": "mmtm", "seeds": 2}, row={"inputs": "=row", "encoder": "svm"})
    results = sensors.json("run", "--train")["train"]
    assert are_equal(weights(results["it"]), expected)
    assert results["row"]["accuracy"] == 100
    assert not np.array_equal(expected["0.0.model.head.1.weight"], expected["1.0.model.head.1.weight"])
    shown = sensors.command("train", "--csv", "table.csv")
    assert "Fitting" not in shown.stderr
    assert "ramp alone" in shown.stdout
    table = list(csv.DictReader((sensors.folder / "table.csv").read_text().splitlines()))
    assert [row["method"] for row in table] == ["ramp", "level", "mmtm", "baseline", "'=row", "baseline"]


def test_test_labels_have_no_effect_on_any_model_or_choice(sensors):
    settings = {"inputs": ["ramp", "=row"], "epochs": 2, "fusion": "auto"}
    honest = train(sensors, **settings)
    expected = weights(honest)
    shutil.rmtree(sensors.folder / "features/models")
    wrong = train(sensors, [(v, "c0" if s == "test" else c, g, s) for v, c, g, s in ROWS[::-1]], **settings)
    assert are_equal(weights(wrong), expected)
    assert wrong["method"] == honest["method"]
    assert (honest["accuracy"], wrong["accuracy"]) == (100, 25)


def test_a_killed_fit_resumes_and_streaming_from_disk_changes_nothing(sensors, monkeypatch):
    expected = weights(train(sensors, inputs="ramp", epochs=6))
    shutil.rmtree(sensors.folder / "features/models")
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(scheduling, "DATA_MEMORY_SHARE", 0)
    batches = []

    def crop_until_killed(streams, crop=fitting.crop_together):
        batches.append(streams)
        if len(batches) == 8:
            raise KeyboardInterrupt
        return crop(streams)

    monkeypatch.setattr(fitting, "crop_together", crop_until_killed)
    with pytest.raises(KeyboardInterrupt):
        train(sensors, inputs="ramp", epochs=6)
    assert are_equal(weights(train(sensors, inputs="ramp", epochs=6)), expected)
    assert len(batches) == 8 + 6
    (curve,) = (sensors.folder / "features/models/curves").iterdir()
    assert [line.split(",")[0] for line in curve.read_text().splitlines()] == ["epoch", *"123456"]


def test_streams_are_fitted_once_for_all_rules_and_a_hybrid_reuses_its_parts(sensors, monkeypatch):
    fitted = []
    monkeypatch.setattr(
        worker.TrainingWorker,
        "run",
        lambda self, fit, run=worker.TrainingWorker.run: (fitted.append(fit), run(self, fit)),
    )
    early = BOTH | {"fusion": "add"}
    hybrid = {"inputs": ["early", "=row"], "fusion": "product"}
    config = configure(sensors, late=BOTH | {"fusion": ["mean", "weighted", "bayes"]}, early=early, hybrid=hybrid)
    results = training.train(config, inline=True)
    assert len(fitted) == 2 * (1 + 3) + 1 + 1
    assert results["hybrid"]["streams"]["early"]["accuracy"] == results["early"]["accuracy"]
    assert training.train(config, inline=True) == results
    assert len(fitted) == 10


def test_a_sample_may_have_several_classes(sensors):
    rows = [(v, ";".join(["odd"] * (int(c[1]) % 2) + ["high"] * (c > "c1")), g, s) for v, c, g, s in ROWS]
    result = train(sensors, rows, inputs=["ramp", "=row"], epochs=20, fusion=["weighted", "concat"], multi_label=True)
    assert all(each["mean_average_precision"] > 95 for each in result["fusions"].values())
    assert result["streams"]["ramp"]["mean_average_precision"] < 92


def test_validation_is_held_out_by_group_from_training_data(sensors):
    dataset = ClassificationTask(configure(sensors, it={"inputs": "ramp"}), sensors.open(), "it").study.final
    group_of = {video: group for video, _, group, _ in ROWS}
    for fit, held in dataset.folds(seed=0, most=3):
        assert not {group_of[dataset.ids[i]] for i in fit} & {group_of[dataset.ids[i]] for i in held}
        assert set(dataset.splits[fit]) == set(dataset.splits[held]) == {"train"}


def test_missing_samples_and_leaks_are_named(sensors):
    result = train(sensors, [(*ROWS[0][:3], "test"), *ROWS[2:], ("lost", "c0", "g9", "test")], inputs="=row")
    assert result["missing"] == ["lost"]
    assert "without a label: s1" in result["notes"][1]
    assert "share a group" in result["notes"][2]


def test_validation_samples_that_leak_are_named_and_ones_that_lack_a_stream_are_refused(sensors):
    rows = [(v, c, g, "val" if v in ("s0", "s71") else s) for v, c, g, s in ROWS]
    notes = train(sensors, rows, inputs="=row")["notes"]
    assert "with 7 test samples" in notes[0]
    assert "with 1 validation sample: s0." in notes[1]
    with pytest.raises(UserError, match="no validation sample has level"):
        train(sensors, [(v, c, g, "val" if v == "s5" else s) for v, c, g, s in ROWS], **BOTH, fusion="auto")


def test_a_linear_model_sees_order_only_where_that_helps(sensors):
    result = train(sensors, [(v, str(int(c[1]) % 2), g, s) for v, c, g, s in ROWS], inputs="ramp", encoder="linear")
    assert result["accuracy"] == 100
    result = train(sensors, [(v, str(c > "c1"), g, s) for v, c, g, s in ROWS], inputs="level", encoder="linear")
    by_term = np.abs(weights(result)["0.0.model.linear.weight"]).reshape(2, 5, 2).sum(axis=(0, 2))
    assert result["accuracy"] == 100
    assert by_term[0] > by_term[1:].sum()


@pytest.mark.parametrize("rows", [7, 100, 6000])
def test_no_row_is_skipped_however_long_the_sample(project, rows):
    np.savez(project.folder / "a.npz", a=np.eye(rows, min(rows, 300)) + np.eye(rows, min(rows, 300))[::-1])
    project.configure({"a": {"op": "arrays", "path": "a.npz", "rate": 100}}).run()
    means = FeatureDataset(project.open(), ["a"], steps=4)[0]["a"].values.mean(dim=0)
    assert np.allclose(means, 2 / rows, rtol=0.2)


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore")
def test_the_dataset_gives_the_same_batches_in_worker_processes(sensors, start):
    dataset = FeatureDataset(sensors.open(), ["ramp", "level"], {"s4": 0, "s5": 1}, steps=4)
    (plain,) = DataLoader(dataset, 2)
    (parallel,) = DataLoader(dataset, 2, num_workers=1, multiprocessing_context=start)
    assert all(map(torch.equal, plain["ramp"] + plain["level"], parallel["ramp"] + parallel["level"]))
    dataset[0]["level"].values.zero_()
    assert torch.equal(dataset[0]["level"].values, plain["level"].values[0])
    assert plain["level"].present.tolist() == [True, False]
    assert plain["target"].tolist() == [0, 1]
    assert np.allclose(
        plain["level"].values[0], sensors.open()["level"]["s4"].data.reshape(4, 5, 2).mean(axis=1), atol=0.1
    )


def test_class_folders_to_predictions_of_new_videos_and_changed_weights_are_refused(project, seeded_weights):
    steps = {"left": (-1, 0), "right": (1, 0)}
    for seed in range(20):
        label = list(steps)[seed % 2]
        project.add(f"{label}/{seed}.mp4", drifting(5, steps[label], seed=seed))
    shutil.copy(seeded_weights["frames"], project.folder / "rgb.pt")
    stages = MOTION_STAGES | {"rgb": {"op": "i3d", "input": "frames", "weights": "rgb.pt", "size": 32}}
    project.configure(stages, experiments={"it": {"inputs": ["motion", "rgb"], "fusion": "weighted"}}).run()
    shutil.rmtree(project.folder / "videos")
    result = training.train(load_config(project.config))["it"]
    assert (result["samples"]["train"], result["samples"]["test"], result["accuracy"]) == (16, 4, 100)
    assert json.loads(Path(result["folder"], "experiment.json").read_text())["keys"]["rgb"] == project.open()["rgb"].key

    new = project.add("new.mp4", drifting(12, steps["left"], seed=99))
    assert project.json("predict", "it", new)["predictions"]["new"]["label"] == "left"
    shutil.copy(seeded_weights["flow"], project.folder / "rgb.pt")
    with pytest.raises(UserError, match="would differ"):
        predict(Path(result["folder"]), [str(new)])


def test_configs_that_share_a_store_and_a_name_keep_their_own_models(sensors):
    first = train(sensors, inputs="=row")["folder"]
    config = load_config(sensors.config)
    sensors.config = sensors.folder / "other.yaml"
    second = train(sensors, inputs="=row", encoder="svm")["folder"]
    assert [str(latest_folder(each, "it")) for each in (config, load_config(sensors.config))] == [first, second]


def test_tables_whose_columns_differ_and_sources_that_do_not_join_are_refused(project):
    for n in range(20):
        (project.folder / f"a/c{n % 2}").mkdir(parents=True, exist_ok=True)
        (project.folder / f"a/c{n % 2}/{n}.csv").write_text(f"{'y,x' if n == 7 else 'x,y'}\n{n},5")
    np.savez(project.folder / "b.npz", other=[1, 2])
    stages = {"a": {"op": "arrays", "path": "a"}, "b": {"op": "arrays", "path": "b.npz"}}
    project.configure(
        stages, experiments={"one": {"inputs": "a"}, "both": {"inputs": ["a", "b"], "fusion": "mean"}}
    ).run()
    for name, message in (("one", "the columns y, x, where others have x, y"), ("both", "share no sample")):
        with pytest.raises(UserError, match=message):
            training.train(load_config(project.config), [name])
