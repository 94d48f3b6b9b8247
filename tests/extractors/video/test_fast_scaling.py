import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill.operators import Device
from reelmill_extractors.video import colour
from reelmill_extractors.video.decode import Decode
from reelmill_extractors.video.fast_scaling import FORMATS, checked_scaler

SIDES = st.integers(32, 300)


def harsh_frame(width, height, pixel_format, matrix):
    """Blocks of any values, also of those that no camera gives."""
    frame = av.VideoFrame(width, height, pixel_format)
    frame.colorspace = matrix
    for seed, plane in enumerate(frame.planes):
        blocks = np.random.default_rng(seed).choice(np.array([0, 16, 90, 128, 235, 255], np.uint8), (9, 9))
        plane.update(cv2.resize(blocks, (plane.line_size, plane.height), interpolation=cv2.INTER_NEAREST))
    return frame


@given(SIDES, SIDES, SIDES, SIDES, st.sampled_from(list(FORMATS)), st.sampled_from([1, 2, 6]))
def test_a_scaler_that_passed_its_check_gives_ffmpegs_bytes(old_width, old_height, width, height, pixel_format, matrix):
    frame = harsh_frame(old_width, old_height, pixel_format, matrix)
    reformat = colour.Scaler().reformat
    if scaler := checked_scaler(frame, width, height, reformat):
        assert np.array_equal(scaler(frame), reformat(frame, width, height, "rgb24").to_ndarray())


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj420p", "yuv422p"])
@pytest.mark.parametrize(
    ("old", "new"), [((1920, 1080), (455, 256)), ((320, 240), (341, 256)), ((640, 360), (640, 360))]
)
def test_the_usual_sizes_pass_the_check(pixel_format, old, new):
    assert checked_scaler(harsh_frame(*old, pixel_format, 1), *new, colour.Scaler().reformat)


def test_real_videos_give_the_same_frames_with_the_kernels_and_with_threads(data, monkeypatch):
    def frames(path, threads):
        read = Decode(short_side=100).setup(Device(threads=threads), {})
        return np.concatenate([rows.data for rows in read(path, {})])

    paths = sorted((data / "clips").iterdir())
    fast = [frames(path, 2) for path in paths]
    monkeypatch.setattr(colour, "FRAMES_BEFORE_FAST_SCALING", 0)
    assert all(np.array_equal(each, frames(path, 1)) for each, path in zip(fast, paths, strict=True))
