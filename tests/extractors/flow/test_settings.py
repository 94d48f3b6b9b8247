import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill_extractors.flow.settings import Tvl1Settings
from reelmill_extractors.flow.tvl1 import Tvl1
from tests.project import FLOW, FRAMES
from tests.videos import texture


@given(st.integers(4, 256), st.integers(4, 2000), st.sampled_from(["default", "fast"]))
def test_small_frames_keep_their_pyramid_and_bound(short_side, other_side, preset):
    fixed = Tvl1Settings.of(preset, follow_size=False)
    assert Tvl1Settings.of(preset).level_shapes(short_side, other_side) == fixed.level_shapes(short_side, other_side)
    assert Tvl1(preset=preset).int8_bound((other_side, short_side, 2)) == 20


@given(st.integers(257, 4320), st.sampled_from(["default", "fast"]))
def test_a_large_frames_pyramid_ends_as_small_as_the_usual_one(side, preset):
    settings = Tvl1Settings.of(preset)
    assert settings.level_shapes(side, side)[-1][0] <= settings.level_shapes(256, 256)[-1][0] + 1


def test_values_of_the_users_own_stay_as_given():
    assert Tvl1(bound=32).int8_bound((720, 1280, 2)) == 32
    assert Tvl1(follow_size=False).int8_bound((720, 1280, 2)) == 20
    assert Tvl1Settings(scales=3).levels(720, 1280) == 3


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_a_fast_pan_in_large_frames_is_stored_whole(project, preset):
    scene = cv2.resize(texture(64, 90), None, fx=10, fy=10, interpolation=cv2.INTER_CUBIC)
    frames = np.stack([scene[:, shift : shift + 800] for shift in (0, 26)])[..., None].repeat(3, axis=3)
    project.add("a.mp4", frames)
    project.configure({"frames": FRAMES, "flow": FLOW | {"preset": preset}}).run()
    assert np.median(project.open()["flow"]["a"].data, axis=(0, 1, 2)) == pytest.approx([-26, 0], abs=0.5)
