import copy
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from reelmill_extractors.networks import winograd
from reelmill_extractors.networks.arrays import as_clips, empty_maps
from reelmill_extractors.networks.convolution import Conv, Geometry
from reelmill_extractors.networks.large_filters import WinogradStem
from reelmill_extractors.networks.winograd import WinogradConv
from tests.comparing import relative_error

ACTIVATIONS = {"none": lambda y: y, "relu": torch.relu, "swish": functional.silu}
CHANNELS = st.integers(16, 70)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def direct(x, weight, bias, **geometry):
    return (functional.conv2d if x.ndim == 4 else functional.conv3d)(x, weight, bias, **geometry)


@given(st.lists(st.integers(1, 23), min_size=2, max_size=3), st.integers(1, 3), CHANNELS, CHANNELS, st.booleans())
def test_winograd_equals_direct_convolution(size, batch, inputs, outputs, has_shortcut):
    torch.manual_seed(0)
    x = torch.randn(batch, inputs, *size)
    weight = torch.randn(outputs, inputs, *[3] * len(size))
    bias = torch.randn(outputs)
    shortcut = torch.randn(batch, outputs, *size)
    result = empty_maps(x, outputs, size)
    convolve = WinogradConv(weight.reshape(outputs, inputs, -1, 3, 3).numpy(), bias.numpy(), has_relu=has_shortcut)
    convolve(as_clips(x), as_clips(shortcut) if has_shortcut else None, as_clips(result))
    expected = direct(x, weight, bias, padding=1)
    assert relative_error(result, (expected + shortcut).relu() if has_shortcut else expected) < 2e-5


@given(st.tuples(st.integers(1, 9), st.integers(20, 45), st.integers(20, 45)), st.integers(2, 5))
def test_several_threads_give_the_very_result_of_one(size, threads):
    torch.manual_seed(0)
    x = torch.randn(2, 16, *size)
    convolve = WinogradConv(torch.randn(16, 16, 3, 3, 3).numpy(), torch.randn(16).numpy(), has_relu=False)
    alone = empty_maps(x, 16, size)
    shared = empty_maps(x, 16, size).fill_(torch.nan)
    convolve(as_clips(x), None, as_clips(alone))
    with patch.object(winograd, "MIN_PRODUCTS_A_THREAD", 1):
        convolve(as_clips(x), None, as_clips(shared), threads)
    assert torch.equal(alone, shared)


@given(st.tuples(*[st.integers(7, 24)] * 3), st.integers(2, 3), st.tuples(*[st.integers(0, 3)] * 3))
def test_a_stem_over_blocks_equals_direct_convolution(size, inputs, padding):
    torch.manual_seed(0)
    x = torch.randn(2, inputs, *size)
    weight = torch.randn(24, inputs, 7, 7, 7)
    bias = torch.randn(24)
    expected = direct(x, weight, bias, stride=2, padding=padding)
    result = empty_maps(x, 24, expected.shape[2:])
    WinogradStem(weight.numpy(), bias.numpy(), False, padding)(as_clips(x), None, as_clips(result))
    assert relative_error(result, expected) < 2e-5


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.bfloat16, 0.02)])
@given(
    st.sampled_from([(30, 21), (5, 3), (4, 17, 14)]),
    st.sampled_from([1, 3, 5, 7]),
    st.integers(1, 2),
    st.sampled_from([1, 64]),
    st.sampled_from(list(ACTIVATIONS)),
    st.sampled_from(["none", "whole", "broadcast"]),
)
def test_every_route_equals_torch(dtype, tolerance, size, side, stride, groups, activation, shortcut_kind):
    torch.manual_seed(0)
    axes = len(size)
    x = torch.randn(2, 64, *size)
    weight = torch.randn(64, 64 // groups, *[side] * axes)
    bias = torch.randn(64)
    geometry = Geometry((stride,) * axes, (side // 2,) * axes, (1,) * axes, groups)
    plain = direct(x, weight, bias, **vars(geometry))
    shortcut = {"none": None, "whole": torch.randn_like(plain), "broadcast": torch.randn(64, *[1] * axes)}[
        shortcut_kind
    ]
    expected = ACTIVATIONS[activation](plain if shortcut is None else plain + shortcut)
    conv = Conv(weight, bias, geometry, activation).to(dtype)
    given_shortcut = None if shortcut is None else shortcut.to(dtype, copy=True)
    assert relative_error(conv(x.to(dtype), given_shortcut).float(), expected) < tolerance
    assert shortcut is None or torch.equal(given_shortcut, shortcut.to(dtype))


@pytest.mark.parametrize("side", [1, 3])
def test_a_used_layer_can_be_copied_and_given_other_weights(side):
    weight = torch.randn(16, 16, side, side)
    conv = Conv(weight, torch.zeros(16), Geometry.keeping_size(weight))
    x = torch.randn(1, 16, 16, 16)
    before = conv(x)
    assert torch.equal(copy.deepcopy(conv)(x), before)
    conv.load_state_dict({"weight": 2 * weight, "bias": torch.ones(16)})
    assert relative_error(conv(x), 2 * before + 1) < 1e-5


def test_an_input_of_the_wrong_width_never_reaches_the_kernels():
    weight = torch.randn(16, 32, 3, 3)
    with pytest.raises(RuntimeError, match="channels"):
        Conv(weight, torch.zeros(16), Geometry.keeping_size(weight))(torch.randn(1, 16, 32, 32))


@given(st.integers(13, 30), st.integers(13, 30), CHANNELS)
def test_a_wide_filter_in_quarters_equals_direct_convolution(height, width, inputs):
    torch.manual_seed(0)
    x = torch.randn(1, inputs, height, width)
    weight = torch.randn(32, inputs, 7, 7)
    conv = Conv(weight, torch.zeros(32), Geometry.keeping_size(weight))
    assert relative_error(conv(x), direct(x, weight, None, padding=3)) < 2e-5
    assert "winograd" in conv._prepared
