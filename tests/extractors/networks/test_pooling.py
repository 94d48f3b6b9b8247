import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from reelmill_extractors.networks.pooling import MaxPool


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@given(st.lists(st.integers(5, 12), min_size=2, max_size=3), st.integers(1, 40), st.integers(1, 5), st.integers(1, 3))
def test_it_equals_torch_also_below_zero(dtype, size, channels, side, stride):
    torch.manual_seed(0)
    x = (torch.randn(2, channels, *size) - 2).to(dtype)
    pool = (nn.MaxPool2d if len(size) == 2 else nn.MaxPool3d)(side, stride, side // 2)
    assert torch.equal(MaxPool.like(pool)(x), pool(x))
