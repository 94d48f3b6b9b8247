import numpy as np
import pytest

from reelmill_extractors.flow.directions import direction_histogram
from tests.project import FLOW, FRAMES
from tests.videos import drifting


def flow_of(project, frames, decode=None, **options):
    project.add("a.mp4", frames, **options)
    project.configure({"frames": FRAMES | (decode or {}), "flow": FLOW}).run()
    return project.open()["flow"]["a"]


def test_motion_between_frames_5_and_6_is_row_5(project):
    flow = flow_of(project, drifting(2)[[0] * 6 + [1] * 4])
    assert np.flatnonzero(flow.data.any(axis=(1, 2, 3))).tolist() == [5]
    assert (flow.start_seconds[5], flow.end_seconds[5]) == (5 / 25, 6 / 25)


@pytest.mark.parametrize("count", [2, 8, 9, 10])
def test_the_last_row_repeats(project, count):
    flow = flow_of(project, drifting(count))
    assert len(flow) == count
    assert np.array_equal(flow[-1], flow[-2])
    assert not flow.padded.any()


def test_one_frame_has_no_motion_and_is_marked(project):
    flow = flow_of(project, drifting(1))
    assert not flow.data.any()
    assert flow.padded.tolist() == [True]


@pytest.mark.parametrize(("short_side", "pixels"), [(720, 3), (256, 3 * 256 / 720)])
def test_flow_is_in_pixels_of_the_resized_frame(project, short_side, pixels):
    flow = flow_of(project, drifting(2, (3, 0), 720, 960), {"short_side": short_side})
    half_a_step = 0.08 * short_side / 256
    assert np.median(flow[0], axis=(0, 1)) == pytest.approx([pixels, 0], abs=half_a_step)


def test_axes_are_those_of_the_upright_picture(project):
    flow = flow_of(project, drifting(2, (2, 0)), prepare=lambda stream: stream.set_display_rotation(90))
    assert np.median(flow[0], axis=(0, 1)) == pytest.approx([0, -2], abs=0.08)


def test_histogram_worked_example():
    flow = np.zeros((4, 4, 2), np.float32)
    flow[:2, :2] = (3, 0)
    flow[0, 2] = (0, 4)
    flow[2:, 2:] = (1, -1)
    shared = np.sqrt(2) / 2
    expected = [[3, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [shared, 0, 0, shared]]
    assert np.allclose(direction_histogram(flow, grid=2, bins=4).reshape(4, 4), expected, atol=1e-6)
