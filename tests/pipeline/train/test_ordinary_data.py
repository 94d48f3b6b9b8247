"""Training on data as people really have it."""

from pathlib import Path

import numpy as np
import pytest
import torch

import reelmill
from reelmill import UserError
from reelmill.train import FeatureDataset
from reelmill.train.data.steps import Steps
from reelmill.train.encoders.sequences import Recurrent


def fill(project, arrays, labels, experiment=None, **settings):
    np.savez(project.folder / "data.npz", **arrays)
    (project.folder / "labels.csv").write_text("\n".join(labels))
    stages = {"x": {"op": "arrays", "path": "data.npz", "rate": 2, **settings}}
    project.configure(stages, labels="labels.csv", experiments={"it": {"inputs": ["x"], **(experiment or {})}}).run()
    return reelmill.Project(project.config)


def train(*arguments, **settings):
    return fill(*arguments, **settings).train(inline=True)["it"]


def rare_falls(rows):
    """One training sample in fifteen is a fall. The best possible accuracy on the even test is 77%."""
    random = np.random.default_rng(3)
    kinds = [(0, "train")] * 280 + [(1, "train")] * 20 + [(0, "test"), (1, "test")] * 100
    arrays = {f"s{n}": random.normal([1.5 * c, 0]) + random.normal(0, 0.1, (rows, 2)) for n, (c, _) in enumerate(kinds)}
    return arrays, ["video,label,split", *(f"s{n},c{c},{split}" for n, (c, split) in enumerate(kinds))]


@pytest.mark.parametrize(("encoder", "rows"), [("linear", 2), ("svm", 2), ("tcn", 8)])
def test_a_rare_class_is_named(project, encoder, rows):
    assert (
        train(project, *rare_falls(rows), {"encoder": encoder, "epochs": 4 if encoder == "tcn" else None})["accuracy"]
        > 70
    )


def test_balancing_can_be_turned_off(project):
    assert train(project, *rare_falls(2), {"balance_classes": False})["accuracy"] < 66


def test_a_learned_rule_names_a_rare_class_too(project):
    calls = fill(project, *rare_falls(2))
    overrides = {
        "stages.y.op": "arrays",
        "stages.y.path": "data.npz",
        "stages.y.rate": 2,
        "experiments.it": {"inputs": ["x", "y"], "fusion": ["bayes", "weighted", "adaboost"]},
    }
    result = reelmill.Project(calls.path, overrides).train(inline=True)["it"]
    assert min(row["accuracy"] for row in result["fusions"].values()) > 65


def two_halves(header, row):
    """Each recording is high in one half and low in the other, so only the labelled half tells the class."""
    arrays = {}
    labels = [header]
    for n in range(24):
        arrays[f"v{n}"] = np.roll([1.0] * 10 + [-1] * 10, 10 * (n // 2 % 2))[:, None] + n / 1000
        half = n % 2
        label = "high" if half == n // 2 % 2 else "low"
        labels.append(
            row.format(label=label, video=f"v{n}", start=5 * half, end=5 * half + 5, split=("train", "test")[n > 15])
        )
    return arrays, labels


@pytest.mark.parametrize("header", ["label,video,start,end,split", "label,youtube_id,time_start,time_end,split"])
def test_a_classifier_sees_only_the_labelled_span(project, header):
    assert train(project, *two_halves(header, "{label},{video},{start},{end},{split}"))["accuracy"] == 100


def test_times_beyond_the_video_are_refused(project):
    with pytest.raises(UserError, match=r"is from 100 to 102, and the video lasts 10\.0 s"):
        train(project, *two_halves("label,video,start,end,split", "{label},{video},100,102,{split}"))


def test_a_localiser_refuses_frame_numbers_as_seconds(project):
    with pytest.raises(UserError, match="Most segments run past"):
        train(
            project, *two_halves("label,video,start,end,split", "{label},{video},0,250,{split}"), {"task": "localize"}
        )


def poses(scale, third):
    random = np.random.default_rng(0)
    points = scale * random.uniform(0.3, 0.7, (12, 4, 25, 2))
    arrays = {f"p{n}": np.concatenate([each, third(n)], axis=2) for n, each in enumerate(points)}
    return arrays, ["video,label,split", *(f"p{n},c{n % 2},{('train', 'test')[n > 7]}" for n in range(12))]


def some_scores(seed):
    return np.random.default_rng(seed).uniform(0.5, 1, (4, 25, 1))


def probabilities(result):
    return np.load(Path(result["folder"], "scores.npz"))["streams/x/probabilities"]


@pytest.mark.parametrize(("scale", "settings"), [(500, {}), (1, {"third": "score"})])
def test_a_joints_score_is_no_coordinate(project, scale, settings):
    with_scores = train(project, *poses(scale, some_scores), **settings)
    without = train(project, *poses(scale, lambda _: np.zeros((4, 25, 0))))
    assert np.allclose(probabilities(with_scores), probabilities(without), atol=1e-4)


def test_a_third_value_that_may_be_either_is_asked_about(project):
    with pytest.raises(UserError, match="`third: score` or `third: depth`"):
        train(project, *poses(1, some_scores))


def test_a_dataset_refuses_an_unknown_id(project):
    features = fill(project, *poses(500, some_scores)).open()
    with pytest.raises(UserError, match='There is no sample "p1x"'):
        FeatureDataset(features, ["x"], ["p0", "p1x"])


def test_a_dataset_takes_file_names(project):
    dataset = FeatureDataset(fill(project, *poses(500, some_scores)).open(), ["x"], {"P3.mp4": 7})
    assert (dataset[0]["id"], dataset[0]["target"]) == ("p3", 7)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_training_leaves_the_callers_torch_as_it_was(project, mode):
    calls = fill(project, *poses(500, some_scores), {"encoder": "tcn", "epochs": 1})
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    state = torch.manual_seed(5).get_state()
    with mode():
        calls.train(inline=True)
        assert torch.is_grad_enabled() == (mode is torch.enable_grad)
    assert torch.get_num_threads() == 2
    assert torch.equal(torch.get_rng_state(), state)
    torch.set_num_threads(threads)


def test_renaming_a_stage_fits_no_new_localiser(project):
    labels = two_halves("label,video,start,end,split", "{label},{video},{start},{end},{split}")
    train(project, *labels, {"task": "localize", "model": "mil", "epochs": 1})
    fits = project.files("fits/*")
    project.config.write_text(project.config.read_text().replace("  x:", "  y:").replace("- x", "- y"))
    reelmill.Project(project.config).train(inline=True)
    assert project.files("fits/*") == fits


def test_an_lstm_stays_in_float32_under_autocast():
    stream = Steps(torch.ones(1, 3, 128, dtype=torch.bfloat16), torch.ones(1, 3, dtype=bool), torch.tensor([[0, 1.0]]))
    with torch.autocast("cpu", torch.bfloat16):
        assert Recurrent(128)(stream).values.dtype == torch.float32


def test_a_copy_of_a_test_sample_is_not_trained_on(project):
    arrays, labels = poses(500, some_scores)
    result = train(project, arrays | {"p0": arrays["p10"]}, labels)
    assert result["samples"] == {"train": 7, "validation": 0, "test": 4}
