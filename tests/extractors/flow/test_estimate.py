import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter as reference_median

import reelmill_extractors
from reelmill_extractors import tvl1_flow
from reelmill_extractors.flow.cpu.layout import FLOW_Y
from reelmill_extractors.flow.cpu.level import median_filter
from reelmill_extractors.flow.cpu.solver import _Level
from reelmill_extractors.flow.settings import Tvl1Settings
from tests.references.flow_data import clip_frames, distance, middlebury
from tests.videos import drifting, texture


def swirling(height, width, seed=0):
    y, x = np.mgrid[:height, :width].astype(np.float32)
    first = texture(height, width, seed)
    moved = cv2.remap(first, x + 2 * np.sin(y / 15), y + np.cos(x / 12), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.stack([first, moved])


def test_defaults_are_opencvs():
    grey = swirling(70, 90)
    expected = cv2.optflow.DualTVL1OpticalFlow_create().calc(*grey, None)
    assert np.array_equal(tvl1_flow(grey, backend="opencv")[0], expected)
    assert distance(tvl1_flow(grey)[0], expected) < 0.02


@given(
    st.integers(4, 50),
    st.integers(4, 70),
    st.fixed_dictionaries(
        {
            "tau": st.floats(0.1, 0.25),
            "lambda_": st.floats(0.05, 0.3),
            "theta": st.floats(0.1, 0.5),
            "scales": st.integers(1, 4),
            "scale_step": st.sampled_from([0.55, 0.7, 0.8]),
            "warps": st.integers(1, 2),
            "inner_iterations": st.integers(1, 8),
            "outer_iterations": st.integers(1, 2),
            "gamma": st.sampled_from([0.0, 0.2]),
            "median_filter": st.sampled_from([1, 3, 5]),
        }
    ),
)
def test_any_size_and_parameters_match_opencv(height, width, parameters):
    grey = swirling(height, width)
    # The median, because the few pixels that flow out of a tiny frame are unstable in OpenCV too.
    distances = np.linalg.norm(tvl1_flow(grey, **parameters) - tvl1_flow(grey, backend="opencv", **parameters), axis=-1)
    assert np.median(distances) < 0.005


@given(st.integers(1, 9), st.integers(1, 40), st.sampled_from([3, 5]), st.integers(0, 99))
def test_the_median_network_is_exact(height, width, size, seed):
    level = _Level((height, width), Tvl1Settings())
    level.plane(FLOW_Y)[:] = values = np.random.default_rng(seed).integers(-20, 20, (height, width))
    median_filter(level.state, level._columns, FLOW_Y, width, size, level._scratch[1])
    assert np.array_equal(level.plane(FLOW_Y), reference_median(values, size, mode="nearest"))


def test_a_pair_does_not_depend_on_its_neighbours_or_on_threads():
    grey = drifting(6)[[0, 1, 1, 3, 2, 5], ..., 0]
    flow = tvl1_flow(grey)
    assert np.array_equal(flow, tvl1_flow(grey, threads=3))
    assert np.array_equal(flow, np.concatenate([tvl1_flow(grey[i : i + 2]) for i in range(5)]))
    assert not flow[1].any()
    assert not tvl1_flow(grey[1:3], backend="opencv").any()
    assert tvl1_flow(grey[:1]).shape == (0, 40, 48, 2)


def test_flat_frames_stay_finite_and_the_float_mode_is_restored():
    assert np.isfinite(tvl1_flow(np.stack([np.full((30, 30), value, np.uint8) for value in (0, 255, 7)]))).all()
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@pytest.mark.parametrize("grey", [np.zeros((2, 9, 9)), np.zeros((2, 9, 9, 3), np.uint8), np.zeros((2, 1, 9), np.uint8)])
def test_other_input_is_refused(grey):
    with pytest.raises(ValueError, match=r"\(N, H, W\) uint8"):
        tvl1_flow(grey)


def test_real_clips_are_within_two_hundredths_of_a_pixel_of_opencv_on_average(data):
    clips = clip_frames(data, count=2).values()
    assert np.mean([distance(tvl1_flow(grey), tvl1_flow(grey, backend="opencv")) for grey in clips]) < 0.02


def test_flow_is_as_near_to_middleburys_truth_as_opencvs(data):
    opencv_errors = {"RubberWhale": 0.157, "Hydrangea": 0.193, "Urban2": 3.557}
    for name, (grey, truth) in middlebury(data).items():
        assert distance(tvl1_flow(grey)[0], truth) < 1.02 * opencv_errors[name]
        assert distance(tvl1_flow(grey, preset="fast")[0], truth) < 1.1 * opencv_errors[name]


def test_a_cpu_without_vector_extensions_agrees_and_an_unwritable_package_is_cached(project):
    package = shutil.copytree(
        Path(reelmill_extractors.__file__).parent,
        project.folder / "reelmill_extractors",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    # Root may write anywhere, but nobody can make a folder where a file is.
    for folder, _, _ in list(os.walk(package)):
        Path(folder, "__pycache__").touch()
    project.environment = {"NUMBA_CPU_NAME": "generic", "XDG_CACHE_HOME": str(project.folder / "cache")}
    np.save(project.folder / "grey.npy", swirling(40, 50))
    project.python("-c", "import numpy as n, reelmill_extractors as r; n.save('flow', r.tvl1_flow(n.load('grey.npy')))")
    assert distance(np.load(project.folder / "flow.npy"), tvl1_flow(swirling(40, 50))) < 0.02
    assert list((project.folder / "cache").rglob("*solve_level*.nbc"))
