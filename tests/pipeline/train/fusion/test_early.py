import pytest
import torch

from reelmill.config.methods import EARLY, NETWORKS
from reelmill.train.classify.networks import FusedNetwork, StreamNetwork
from reelmill.train.data.inputs import Input
from reelmill.train.data.preparing import skeleton_features
from reelmill.train.data.steps import Steps, on_one_timeline
from reelmill.train.encoders.layers import TimeConv
from reelmill.train.encoders.maps import grid_means
from reelmill.train.fusion import mfas

SPECS = (
    Input("a", "arrays", "vectors", (5,), 40, "tcn"),
    Input("b", "arrays", "skeleton", (1, 6, 3), 9, "lstm"),
    Input("c", "features", "vectors", (7,), 1, "tcn"),
)


def batch(spec, end_seconds=2.0):
    span = torch.tensor([0, end_seconds]).repeat(4, 1)
    return Steps(torch.randn(4, spec.steps, *spec.shape), torch.ones(4, spec.steps, dtype=bool), span)


@pytest.mark.parametrize("method", EARLY)
def test_three_unlike_streams_all_count_and_masked_data_never_does(method):
    torch.manual_seed(0)
    network = FusedNetwork(SPECS, method, classes=3).eval()
    for parameter in network.fusion.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    streams = [batch(spec, end) for spec, end in zip(SPECS, (2.0, 1.0, torch.inf), strict=True)]
    for index, stream in enumerate(streams):
        stream.mask[index] = False
    logits = network(streams).logits
    assert logits.isfinite().all()
    for index, stream in enumerate(streams):
        changed = [*streams[:index], stream._replace(values=torch.randn_like(stream.values)), *streams[index + 1 :]]
        moved = (network(changed).logits - logits).abs().amax(dim=1)
        assert moved[index] < 1e-6 < moved[3]
    with torch.autocast("cpu", torch.bfloat16):
        output = network.train()(streams)
    (output.logits.sum() + output.penalty).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters() if parameter.grad is not None)


@pytest.mark.parametrize("method", ["lateral", "mmtm"])
def test_exchanges_start_as_the_identity(method):
    network = FusedNetwork(SPECS, method, classes=3).eval()
    streams = [batch(spec) for spec in SPECS]
    alone = [branch([stream]).logits for branch, stream in zip(network.branches, streams, strict=True)]
    assert torch.allclose(network(streams).logits, sum(alone) / 3, atol=1e-5)


@pytest.mark.parametrize("encoder", NETWORKS)
def test_every_encoder_sees_the_order_of_time(encoder):
    torch.manual_seed(0)
    form, shape = ("heatmaps", (3, 12, 12)) if "3d" in encoder else ("vectors", (5,))
    spec = Input("a", form, form, shape, 8, encoder)
    network = StreamNetwork(spec, 3).eval()
    stream = batch(spec)
    assert not torch.allclose(
        network([stream]).logits, network([stream._replace(values=stream.values.flip(1))]).logits, atol=1e-5
    )


def test_streams_meet_at_the_same_seconds():
    def counting(steps, start, end):
        return Steps(
            torch.arange(1.0, steps + 1).view(1, -1, 1), torch.ones(1, steps, dtype=bool), torch.tensor([[start, end]])
        )

    aligned = on_one_timeline([counting(8, 0, 4.0), counting(2, 1, 3.0), counting(1, 0, torch.inf)])
    assert [each.values.ravel().tolist() for each in aligned] == [
        [1, 2, 3, 4, 5, 6, 7, 8],
        [0, 0, 1, 1, 2, 2, 0, 0],
        [1] * 8,
    ]


def test_a_skeleton_is_free_of_its_place_and_size():
    joints = torch.randn(2, 5, 2, 6, 3)
    seen = (torch.arange(2) == 0).view(2, 1, 1)
    assert torch.allclose(
        skeleton_features(joints * seen, False), skeleton_features((3 * joints + 7) * seen, False), atol=1e-5
    )


def test_the_surrogate_leads_the_search_to_better_architectures_than_chance():
    torch.manual_seed(0)
    tried = mfas.search_architectures(2, lambda layers: sum(a + b for a, b, _ in layers) / 24)
    assert len(tried) <= 32 + 11 * 15
    assert {len(each) for each in tried} == {1, 2, 3, 4}
    # Four random layers score 0.5 on average.
    assert sum(list(tried.values())[-15:]) / 15 > 0.6


@pytest.mark.parametrize(("size", "stride", "dilation"), [(1, 1, 1), (3, 1, 4), (9, 4, 1)])
def test_the_time_convolution_is_torchs(size, stride, dilation):
    conv = TimeConv(3, 5, size, stride, dilation)
    x = torch.randn(2, 11, 3)
    expected = torch.conv1d(
        x.mT, conv.linear.weight.view(5, size, 3).mT, None, stride, dilation * (size // 2), dilation
    )
    assert torch.allclose(conv(x), expected.mT, atol=1e-5)


def test_the_grid_of_means_is_torchs():
    maps = torch.randn(2, 3, 7, 5)
    assert torch.allclose(grid_means(maps), torch.nn.functional.adaptive_avg_pool2d(maps, 4), atol=1e-6)
