import numpy as np
import pytest

from tests.project import FLOW, FRAMES
from tests.videos import drifting

COLOUR = {"op": "moving_colour", "input": "frames", "flow": "flow"}
STAGES = {"frames": FRAMES | {"store": True}, "flow": FLOW, "colour": COLOUR}


@pytest.fixture
def project(project):
    project.install(moving_colour="docs.examples.moving_colour:MovingColour")
    return project


def expected_colours(frames, flow):
    moves = np.hypot(flow[..., 0], flow[..., 1]) >= 1
    return [
        frame[mask].mean(axis=0) / 255 if mask.any() else np.zeros(3) for frame, mask in zip(frames, moves, strict=True)
    ]


def stored(project, stage):
    """Read in a process that knows the operator."""
    project.python("-c", f"import reelmill, numpy; numpy.save('rows', reelmill.open()['{stage}']['a'].data)")
    return np.load(project.folder / "rows.npy")


@pytest.mark.parametrize("segment_frames", [3000, 16])
def test_each_frame_gets_its_own_row_of_the_side_input(project, segment_frames):
    project.add("a.mp4", drifting(60))
    project.configure(STAGES, run={"device": "cpu", "segment_frames": segment_frames})
    project.command("run", "--inline")
    expected = expected_colours(stored(project, "frames"), stored(project, "flow"))
    assert np.allclose(stored(project, "colour"), expected, atol=1e-5)


def test_a_slower_side_input_is_matched_by_time(project):
    project.add("a.mp4", drifting(20))
    slow = {"slow": FRAMES | {"fps": 12.5}, "flow": FLOW | {"input": "slow"}}
    project.configure(STAGES | {"frames": STAGES["frames"] | {"fps": 25}} | slow)
    project.command("run", "colour", "frames", "--inline")
    frames = stored(project, "frames")
    flow = stored(project, "flow").repeat(2, axis=0)[: len(frames)]
    assert np.allclose(stored(project, "colour")[: len(flow)], expected_colours(frames[: len(flow)], flow), atol=1e-5)


def test_a_changed_side_input_changes_the_key_and_a_renamed_one_does_not(project):
    project.add("a.mp4")
    project.configure(STAGES).command("run", "--inline")
    project.configure({"frames": FRAMES, "renamed": FLOW, "colour": COLOUR | {"flow": "renamed"}})
    assert project.json("run", "--inline")["computed"] == 0
    project.configure(STAGES | {"flow": FLOW | {"warps": 2}}).command("run", "flow", "--inline")
    assert project.json("run", "colour", "--inline")["computed"] == 1


def test_a_saved_model_extracts_the_side_input_too(project):
    for number in range(10):
        frames = drifting(9, seed=number)
        project.add(f"{'dark' if number % 2 else 'light'}/{number}.mp4", frames // (1 + 3 * (number % 2)))
    project.configure(STAGES, experiments={"shade": {"inputs": "colour", "encoder": "linear"}})
    project.command("run", "--inline", "--train")
    predictions = project.json("predict", "shade", "videos/dark/1.mp4")["predictions"]
    assert predictions["1"]["label"] == "dark"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"colour": COLOUR | {"flow": "flwo"}}, 'names no stage: "flwo"'),
        ({"colour": COLOUR | {"flow": "frames"}}, "gives frames, but moving_colour needs flow"),
        ({"flow": FLOW | {"store": False}}, "which is not stored"),
        ({"other": FRAMES | {"path": "elsewhere"}, "flow": FLOW | {"input": "other"}}, "made from other files"),
    ],
)
def test_a_side_input_that_cannot_work_is_refused(project, changes, message):
    project.add("a.mp4")
    assert message in project.configure(STAGES | changes).command("plan", status=2).stderr


def test_the_probe_times_a_stage_with_a_side_input(project):
    project.add("a.mp4", drifting(30))
    estimate = project.configure(STAGES).json("plan", "--probe")["estimate"]
    assert estimate["gigabytes"]["colour"] > 0


def test_workers_that_share_a_long_video_wait_for_its_side_input(project):
    project.add("a.mp4", drifting(120))
    project.configure(STAGES, run={"device": "cpu", "workers": 2, "segment_frames": 16}).command("run")
    expected = expected_colours(stored(project, "frames"), stored(project, "flow"))
    assert np.allclose(stored(project, "colour"), expected, atol=1e-5)
