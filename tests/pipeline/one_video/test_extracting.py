import shutil

import numpy as np
import pytest

import reelmill
from reelmill import UserError
from reelmill_extractors.backbones import i3d_checkpoint
from tests.project import FLOW, MOTION
from tests.videos import drifting

STAGES = {
    "frames": {"op": "decode", "fps": 10, "short_side": 32},
    "flow": FLOW | {"store": False},
    "motion": MOTION,
    "sound": {"op": "audio"},
}


def test_the_streams_equal_a_runs(project):
    video = project.add("a.mp4", drifting(40))
    project.configure(STAGES).run()
    streams = reelmill.extract(video, stages=STAGES)
    assert list(streams) == ["frames", "motion"]
    for name, stream in streams.items():
        stored = project.open()[name]["a"]
        assert np.array_equal(stream.data, stored.data)
        assert np.array_equal(stream[1:].end_seconds, stored[1:].end_seconds)
        assert stream.recipe == stored.recipe


def test_an_array_is_resized_and_resampled_as_a_file_is(project):
    video = project.add("a.mp4", drifting(40))
    frames = reelmill.extract(video, stages={"frames": {"op": "decode"}})["frames"].data
    stages = {"frames": STAGES["frames"]}
    of_file = reelmill.extract(video, stages=stages)["frames"]
    of_array = reelmill.extract(frames, stages=stages, fps=25)["frames"]
    assert np.array_equal(of_file.end_seconds, of_array.end_seconds)
    assert np.abs(of_file.data.astype(int) - of_array.data).mean() < 2


def test_a_presets_networks_are_loaded_once_until_their_weights_change(project, seeded_weights, monkeypatch):
    loads = []
    load = i3d_checkpoint.load_i3d
    monkeypatch.setattr(i3d_checkpoint, "load_i3d", lambda path: (loads.append(path), load(path))[1])
    weights = shutil.copy(seeded_weights["frames"], project.folder / "rgb.pt")
    settings = {"stages.frames.short_side": 32, "stages.rgb_i3d.size": 32, "stages.rgb_i3d.weights": weights}
    options = {"set": settings, "only": "rgb_i3d"}
    for seed in range(2):
        assert reelmill.extract(project.add("a.mp4", seed=seed), **options)["rgb_i3d"].shape == (1, 1024)
    assert len(loads) == 1
    shutil.copy(seeded_weights["flow"], weights)
    with pytest.raises(UserError, match="was trained on flow"):
        reelmill.extract(project.add("a.mp4"), **options)


@pytest.mark.parametrize(
    ("video", "options", "message"),
    [
        ("absent.mp4", {}, "There is no absent.mp4"),
        (__file__, {}, "test_extracting.py failed: frames:"),
        (np.zeros((4, 3, 32, 32), np.uint8), {"fps": 25}, r"should be \(T, H, W, 3\) uint8"),
        (np.zeros((4, 32, 32, 3), np.uint8), {}, "needs its rate"),
        (__file__, {"only": ["flow"]}, 'no stage "flow"'),
        (__file__, {"preset": "ucf101"}, "a preset or stages"),
        (__file__, {"set": {"stages.frames.fsp": 2}}, 'Did you mean "fps"'),
    ],
)
def test_bad_input_is_explained(video, options, message):
    with pytest.raises(UserError, match=message):
        reelmill.extract(video, stages={"frames": {"op": "decode"}}, **options)
