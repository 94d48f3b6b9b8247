import json

import numpy as np
import pytest

import reelmill
from reelmill.train.data.building import build_study

STAGES = {name: {"op": "arrays", "path": name, "rate": 1} for name in "ab"}
EXPERIMENTS = {inputs: {"inputs": list(inputs), "fusion": ["mean"] * (len(inputs) > 1)} for inputs in ("a", "ab", "ba")}


def fill(project, b_of=lambda number: number):
    for name, value_of in (("a", lambda number: number), ("b", b_of)):
        (project.folder / name / "day").mkdir(parents=True)
        for number in range(60):
            np.save(project.folder / name / f"day/v{number}", [[value_of(number)]] * 2)
    (project.folder / "own.csv").write_text("video,label\n" + "".join(f"v{n}.npy,{n // 3 % 2}\n" for n in range(60)))
    project.configure(STAGES, experiments={key: each | {"labels": "own.csv"} for key, each in EXPERIMENTS.items()})


def held_out(project, name):
    project.run()
    features = project.open()
    study, _ = build_study(features, features.config.experiments[name], [features[stage] for stage in name])
    return {int(study.final.ids[index].removeprefix("day/v")) for index in study.tests}


def test_a_drawn_split_is_the_same_for_all_streams_and_exports_whichever_files_are_missing(project):
    fill(project)
    whole = held_out(project, "ab")
    for missing in ("a/day/v0.npy", "a/day/v1.npy", "b/day/v1.npy"):
        (project.folder / missing).unlink()
    assert len(whole) == 12
    assert all(held_out(project, name) - {0, 1} == whole - {0, 1} for name in EXPERIMENTS)
    reelmill.Project(project.config).export("actionformer", project.folder / "out", "a", "b")
    database = json.loads(next((project.folder / "out").rglob("*.json")).read_text())["database"]
    assert {int(name[1:]) for name, video in database.items() if video["subset"] == "test"} == whole - {0, 1}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_copies_in_any_stream_stay_on_one_side(project, name):
    fill(project, b_of=lambda number: number // 3)
    test = held_out(project, name)
    assert len(test) == 12
    assert len({number // 3 for number in test}) == 4


def test_a_placeholder_that_many_samples_share_is_no_copy(project):
    fill(project, b_of=lambda number: number * (number < 5))
    assert len(held_out(project, "ab")) == 12
