import json
from pathlib import Path

import pytest

import reelmill
from tests.pipeline.train.localize.recordings import train


def test_every_video_is_searched_once_by_a_model_that_did_not_see_it(recordings):
    result = train(recordings, folds=2, model="mil", learning_rate=0.004)
    assert result["samples"] == {"train": 64, "test": 64}
    assert len(recordings.files("fits/*")) == 3
    assert list(result["map_by_fold"]) == ["fold 1", "fold 2"]
    low, high = result["map_interval"]
    assert result["baseline_figures"]["map_average"] < low < result["map_average"] < high
    assert result["baseline_figures"]["frame_auc"] == 50

    labels = json.loads((recordings.folder / "labels.json").read_text())
    for video in labels["database"].values():
        video["subset"] = "test"
    (recordings.folder / "all.json").write_text(json.dumps(labels))
    scores = reelmill.evaluate(Path(result["folder"], "predictions-0.json"), recordings.folder / "all.json")
    assert scores["map_average"] == pytest.approx(result["map_average"], abs=0.05)
