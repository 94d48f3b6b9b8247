import numpy as np
import pytest
from scipy.special import softmax

import reelmill
from reelmill import UserError
from reelmill.heads import Head
from reelmill.meaning.naming import as_text, named_sample
from reelmill.store.held import held_rows
from reelmill.streams import evenly_timed
from tests.hub_models import save_tiny
from tests.pipeline.train.streams import saved_scores
from tests.project import FRAMES
from tests.videos import drifting

NAMES = ["hop", "HighJump", "sit_down"]


def test_rows_of_one_class_become_one_span():
    rows = evenly_timed(np.array([[3.0, 0], [1, 0], [0, 2], [1, 0]]), 0, 2)
    named = named_sample(held_rows(rows), Head(["a", "b"], np.eye(2), np.zeros(2)))
    assert [(each["label"], each["end_seconds"]) for each in named["spans"]] == [("a", 1), ("b", 1.5), ("a", 2)]
    assert named["spans"][0]["scores"]["a"] == pytest.approx(100 * softmax([2, 0])[0], abs=0.01)
    assert named["scores"]["a"] == pytest.approx(100 * softmax([1.25, 0.5])[0], abs=0.01)


def test_names_become_words():
    assert [as_text(name, "do {}") for name in NAMES] == ["do hop", "do high jump", "do sit down"]


def test_i3d_names_a_real_clip_on_the_command_line_and_in_its_page(project, data, kinetics_weights):
    rgb = {"op": "i3d", "input": "frames", "weights": str(kinetics_weights), "window": 32, "stride": 32}
    (video,) = (data / "clips").glob("cricket.*")
    project.configure({"frames": FRAMES | {"fps": 25, "short_side": 256}, "rgb": rgb}, videos=str(video)).run()
    assert project.json("classes")["results"]["cricket"]["label"] == "playing cricket"
    assert "playing cricket" in reelmill.Project(project.config).view("cricket").read_text()


@pytest.fixture
def clips(project):
    save_tiny(project.folder / "model", "xclip")
    for number in range(18):
        project.add(f"{NAMES[number % 3]}/{number}.mp4", drifting(4, seed=number) // (1 + number % 3))
    stages = {
        name: {"op": "video_features", "input": "frames", "model": "model", "window": size}
        for name, size in (("a", 4), ("b", 2))
    }
    project.configure({"frames": FRAMES, **stages}).run()
    return lambda **experiment: reelmill.Project(project.config, {"experiments": {"it": experiment}})


def test_a_zero_shot_experiment_needs_no_training_video_and_equals_the_command(project, clips):
    calls = clips(inputs="a", encoder="zero_shot", prompt="see {}")
    result = calls.train(inline=True)["it"]
    assert result["samples"] == {"train": 0, "validation": 0, "test": 18}
    scores = saved_scores(result)
    named = calls.classes(stage="a", names=NAMES, prompt="see {}")["results"]
    for sample_id, probabilities in zip(scores["ids"], scores["streams/a/probabilities"][0], strict=True):
        assert [named[sample_id]["scores"][name] for name in scores["classes"]] == pytest.approx(
            100 * probabilities, abs=0.02
        )
    predicted = calls.predict("it", project.folder / "videos/hop/0.mp4")["predictions"]["0"]
    assert predicted["scores"] == pytest.approx(named["hop/0"]["scores"], abs=0.02)


def test_a_zero_shot_stream_fuses_with_a_trained_one(clips):
    result = clips(inputs=["a", "b"], encoder={"a": "zero_shot"}, folds=2).train(inline=True)["it"]
    assert result["accuracy"] == result["streams"]["b"]["accuracy"] > result["streams"]["a"]["accuracy"]


def test_what_cannot_be_asked_is_refused(clips):
    with pytest.raises(UserError, match="could be asked of a, b"):
        clips(inputs="a").classes(names=NAMES)
    with pytest.raises(UserError, match=r"no classes of its own\. Give some"):
        clips(inputs="a").classes(stage="a")
    with pytest.raises(UserError, match="only `encoder: zero_shot` uses"):
        clips(inputs="a", prompt="see {}").train()
    with pytest.raises(UserError, match="no training samples to choose anything on"):
        clips(inputs=["a", "b"], encoder="zero_shot").train()
