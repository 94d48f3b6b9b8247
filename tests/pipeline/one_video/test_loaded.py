import shutil

import numpy as np
import pytest

import reelmill
from reelmill import UserError
from reelmill_extractors.backbones import i3d_checkpoint
from tests.hub_models import save_tiny
from tests.pipeline.train.streams import fill, subjects
from tests.project import FRAMES, MOTION_STAGES, Project
from tests.videos import drifting

STEPS = {"left": (-1, 0), "right": (1, 0)}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, seeded_weights):
    project = Project(tmp_path_factory.mktemp("loaded"))
    for seed in range(20):
        label = list(STEPS)[seed % 2]
        project.add(f"{label}/{seed}.mp4", drifting(13, STEPS[label], seed=seed))
    rgb = {"op": "i3d", "input": "frames", "weights": seeded_weights["frames"], "size": 32}
    experiments = {
        "it": {"inputs": ["motion", "rgb"], "fusion": ["weighted", "random_forest"]},
        "find": {"task": "localize", "inputs": "motion", "model": "mil", "epochs": 2},
    }
    project.configure(MOTION_STAGES | {"rgb": rgb}, experiments=experiments).run()
    results = reelmill.Project(project.config).train(inline=True)
    return project, {name: result["folder"] for name, result in results.items()}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("it", {}),
        ("it", {"method": "random_forest"}),
        ("it", {"window_seconds": 0.3}),
        ("find", {"all_segments": True}),
    ],
)
def test_it_predicts_what_the_command_does(trained, project, name, options):
    video = project.add("new.mp4", drifting(20, STEPS["left"], seed=99))
    expected = reelmill.Project(trained[0].config).predict(name, video, **options)
    model = reelmill.load(trained[1][name])
    assert model.predict(video, **options) == model.predict(video.parent, **options) == expected


def test_a_path_frames_and_features_agree_and_nothing_is_loaded_again(trained, project, monkeypatch):
    video = project.add("new.mp4", drifting(20, STEPS["right"], seed=99))
    stages = {
        name: each.operator.model_dump(mode="json", by_alias=True) | {"op": each.op, "input": each.input}
        for name, each in reelmill.Project(trained[0].config).config.stages.items()
    }
    streams = reelmill.extract(video, stages=stages)
    model = reelmill.Project(trained[0].config).load("it")
    expected = model.predict(video)["predictions"]["new"]
    assert expected["label"] == "right"
    monkeypatch.delattr(i3d_checkpoint, "load_i3d")
    assert model.predict(streams["frames"].data, fps=25)["predictions"]["sample"] == expected
    assert model.predict(streams)["predictions"]["sample"] == expected
    assert model.predict({"motion": streams["motion"].data}, rate=6.25)["predictions"]["sample"]["label"] == "right"

    stages["flow"]["warps"] = 1
    monkeypatch.undo()
    with pytest.raises(UserError, match="made with other settings"):
        model.predict(reelmill.extract(video, stages=stages))
    with pytest.raises(UserError, match="rows of the shape"):
        model.predict({"motion": np.zeros((4, 3))}, rate=1)


def test_a_bad_file_fails_alone(trained, project):
    (bad := project.folder / "bad.mp4").write_text("no video")
    model = reelmill.load(trained[1]["it"])
    assert list(model.predict(bad)["failed"]) == ["bad"]
    assert list(model.predict(project.add("good.mp4"))["predictions"]) == ["good"]


def test_streams_from_several_files_join(project, tmp_path):
    streams, labels = subjects()
    folder = shutil.move(
        fill(project, streams, labels, fusion="product").train(inline=True)["it"]["folder"], tmp_path / "moved"
    )
    files = {name: project.folder / name / "v4.npy" for name in streams}
    for name, path in files.items():
        path.parent.mkdir()
        np.save(path, streams[name]["v4"])
    assert reelmill.load(folder).predict(files) == reelmill.Project().predict(folder, files)


def test_a_model_moves_with_a_folder_of_weights_that_is_named_like_a_repository(project, tmp_path):
    save_tiny(project.folder / "nets/tiny", "vit")
    for seed in range(12):
        video = project.add(f"{seed % 2}/{seed}.mp4", drifting(2, seed=seed) // (1 + 3 * (seed % 2)))
    stages = {"frames": FRAMES, "looks": {"op": "image_features", "input": "frames", "model": "nets/tiny"}}
    project.configure(stages, experiments={"it": {"inputs": "looks"}}).run()
    folder = reelmill.Project(project.config).train(inline=True)["it"]["folder"]
    expected = reelmill.load(folder).predict(video)
    moved = shutil.move(folder, tmp_path / "moved")
    shutil.move(project.folder / "nets/tiny", moved)
    assert reelmill.load(moved).predict(video) == expected
    assert len(project.open()["looks"]) == 12
    assert len(reelmill.load(moved).predict(video, video.with_name("9.mp4"))["predictions"]) == 2
