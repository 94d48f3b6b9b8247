import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from reelmill import UserError
from reelmill.config import load_config
from reelmill.train import experiments as training
from tests.pipeline.train.localize.recordings import train
from tests.project import Project


def write_table(recordings, training_times, test_times=lambda start, end: f",{start},{end}"):
    """The functions give an action's time, start and end."""
    lines = ["video,label,split,time,start,end"]
    for name, video in json.loads((recordings.folder / "labels.json").read_text())["database"].items():
        split, times = ("train", training_times) if video["subset"] == "training" else ("test", test_times)
        lines += [f"{name},{each['label']},{split},{times(*each['segment'])}" for each in video["annotations"]]
        lines += [] if video["annotations"] else [f"{name},,{split},,,"]
    (recordings.folder / "table.csv").write_text("\n".join(lines))
    return "table.csv"


def point(start, end):
    return f"{start + 1},,"


@pytest.mark.parametrize("supervision", ["segments", "points"])
def test_times_give_sharp_boundaries(recordings, supervision):
    result = train(recordings, supervision=supervision)
    assert result["map"]["0.7"] > 90
    assert not any("does not use" in note for note in result["notes"])


def test_a_column_of_points_trains_and_segments_test(recordings):
    assert train(recordings, supervision="points", labels=write_table(recordings, point))["map"]["0.5"] > 90


def test_points_alone_are_scored_at_the_points(recordings):
    result = train(recordings, supervision="points", labels=write_table(recordings, point, point))
    assert result["map_average"] is None
    assert result["point_accuracy"] > 90


def test_unused_times_name_the_setting_that_uses_them(recordings):
    def notes(labels):
        return " ".join(train(recordings, model="mil", epochs=1, labels=labels)["notes"])

    assert "`supervision: segments`" in notes("labels.json")
    assert "`supervision: points`" in notes(write_table(recordings, point))
    assert "supervision" not in notes(write_table(recordings, lambda *_: ",,"))


@pytest.mark.parametrize(
    ("times", "settings", "message"),
    [
        (point, {"supervision": "segments"}, "table.csv:3: .* is a single moment.*`supervision: points`"),
        (lambda *_: ",,", {"supervision": "points"}, "table.csv:3: .* has no time"),
        (point, {"supervision": "points", "model": "rpn"}, "which the model rpn cannot use"),
    ],
)
def test_labels_that_do_not_suit_the_setting_are_refused(recordings, times, settings, message):
    with pytest.raises(UserError, match=message):
        train(recordings, labels=write_table(recordings, times), **settings)


def test_a_few_instants_among_segments_do_no_harm(recordings):
    labels = write_table(recordings, lambda start, end: f",{start},{start if start == 11 else end}")
    result = train(recordings, supervision="segments", labels=labels)
    assert result["map"]["0.3"] > 80
    assert "as actions of one row" in " ".join(result["notes"])


def test_training_labels_past_a_videos_end_are_named(recordings):
    labels = write_table(recordings, lambda start, end: f",{start},{500 if start == 11 else end}")
    assert "Labels run past the end of" in " ".join(
        train(recordings, supervision="points", epochs=1, labels=labels)["notes"]
    )


def test_corrected_training_times_are_trained_on(recordings):
    for late in (0, 1):
        labels = write_table(recordings, lambda start, end, late=late: f",{start + late},{end}")
        train(recordings, supervision="segments", epochs=1, labels=labels)
    assert len(recordings.files("fits/*.safetensors")) == 2


def trained_on(tmp_path, arrays, lines, stage, **settings):
    project = Project(tmp_path)
    np.savez(tmp_path / "x.npz", **arrays)
    (tmp_path / "labels.csv").write_text("\n".join(["video,label,start,end,split", *lines]))
    experiment = {"task": "localize", "inputs": ["x"], "supervision": "segments", "epochs": 60} | settings
    stages = {"x": {"op": "arrays", "path": "x.npz"} | stage}
    project.configure(stages, labels="labels.csv", experiments={"it": experiment}).run()
    return project, training.train(load_config(project.config))["it"]


def test_an_action_within_another_is_found_with_it(tmp_path):
    random = np.random.default_rng(0)
    arrays = {f"v{number}": random.normal(0, 0.3, (60, 20)) for number in range(40)}
    lines = []
    for number, (name, rows) in enumerate(arrays.items()):
        start = random.integers(2, 20)
        for label, first, last in ((0, start, start + 30), (1, start + 10, start + 16)):
            rows[first:last, label] += 2
            lines.append(f"{name},c{label},{first},{last},{'train' if number < 32 else 'test'}")
    _, result = trained_on(tmp_path, arrays, lines, {"rate": 1})
    assert result["map"]["0.7"] > 95
    assert np.load(Path(result["folder"], "rows-0.npz"))["v39"].min(axis=1).max() > 0.8


@pytest.mark.parametrize("supervision", ["points", "video"])
def test_a_class_that_nearly_every_video_has_does_not_swallow_the_background(tmp_path, supervision):
    random = np.random.default_rng(0)
    arrays = {f"v{number}": random.normal(0, 0.3, (60, 3)) for number in range(48)}
    lines = []
    for number, (name, rows) in enumerate(arrays.items()):
        start = random.integers(2, 24)
        is_empty = supervision == "video" and number % 6 == 0
        rows[2 * start : 2 * start + 10, 0] += 0 if is_empty else 2
        action = ",," if is_empty else f"hop,{start},{start + 5}"
        lines.append(f"{name},{action},{'train' if number < 36 else 'test'}")
    _, result = trained_on(tmp_path, arrays, lines, {"rate": 2}, supervision=supervision, epochs=None)
    assert result["map"]["0.5"] > 90
    assert result["frame_accuracy"] > 85


def test_a_vibration_that_averages_to_nothing_within_a_row_is_found(tmp_path):
    random = np.random.default_rng(0)
    arrays = {f"v{number}": random.normal(0, 0.1, (800, 1)) for number in range(24)}
    lines = []
    for number, (name, readings) in enumerate(arrays.items()):
        start = random.integers(1, 14)
        readings[40 * start : 40 * (start + 5), 0] += np.tile([1, 1, -1, -1], 50)
        lines.append(f"{name},tremor,{start},{start + 5},{'train' if number < 16 else 'test'}")
    assert trained_on(tmp_path, arrays, lines, {"rate": 40})[1]["map"]["0.7"] > 95


def test_features_of_one_length_are_timed_by_a_table_that_may_grow(tmp_path):
    random = np.random.default_rng(0)
    arrays = {f"v{number}": random.normal(0, 0.2, (32, 20)) for number in range(41)}
    lines = []
    for number, (name, rows) in enumerate(arrays.items()):
        start = 10 if number == 40 else random.integers(1, 20)
        rows[start : start + 8, 0] += 2
        lines.append(
            f"{name},fall,{start * (number + 1)},{(start + 8) * (number + 1)},{('train', 'test')[number > 31]}"
        )
    np.save(tmp_path / "new.npy", arrays.pop("v40"))
    table = tmp_path / "durations.csv"
    table.write_text("video,duration\n" + "".join(f"v{number},{32 * (number + 1)}\n" for number in range(40)))
    project, result = trained_on(tmp_path, arrays, lines[:-1], {"durations": table.name})
    assert result["map"]["0.7"] > 95
    assert np.load(Path(result["folder"], "rows-0.npz"))["v39"].shape == (32, 2)
    assert "has no duration for it" in project.json("predict", "it", "new.npy", status=1)["failed"]["new"]
    table.write_text(table.read_text() + "new.mp4,3200\n")
    found = project.json("predict", "it", "new.npy")["results"]["new"]
    assert found[0]["segment"] == pytest.approx([1000, 1800], abs=60)
    moved = shutil.move(result["folder"], tmp_path / "a/b/c/moved")
    assert "Put it into" in project.command("predict", moved, "new.npy", status=2).stderr
    shutil.move(table, moved)
    assert project.json("predict", moved, "new.npy")["results"]["new"] == found
