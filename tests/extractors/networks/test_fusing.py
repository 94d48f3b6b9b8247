import copy

import pytest
import timm
import torch
from torch import nn

from reelmill_extractors.backbones.timm_fusing import fused_timm_model
from reelmill_extractors.networks.convolution import Conv
from reelmill_extractors.networks.fusing import fused
from tests.comparing import relative_error


def with_fitted_norms(network):
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 0.5, 1)
            nn.init.uniform_(module.bias, -0.2, 0.2)
            nn.init.uniform_(module.running_mean, -0.1, 0.1)
    return network.eval()


class Awkward(nn.Module):
    """It calls one layer twice, and reads a shortcut and a result before its ReLU again."""

    def __init__(self):
        super().__init__()
        self.first, self.shared, self.last = (nn.Conv2d(16, 16, 1) for _ in range(3))
        self.norm = nn.BatchNorm2d(16)

    def forward(self, x):
        shortcut = self.first(x)
        once = self.norm(self.shared(x)) + shortcut
        twice = self.shared(once.relu())
        return torch.cat([once, twice, twice.relu(), self.last(x) + x, shortcut])


def test_shared_layers_and_results_that_are_read_again_stay_right():
    torch.manual_seed(0)
    network = with_fitted_norms(Awkward())
    x = torch.randn(1, 16, 8, 8).contiguous(memory_format=torch.channels_last)
    kept = x.clone()
    assert relative_error(fused(copy.deepcopy(network))(x), network(kept).detach()) < 1e-5
    assert torch.equal(x, kept)


@pytest.mark.parametrize(
    "name", ["resnet26d", "tf_efficientnet_b0", "regnety_002", "densenet121", "dla46_c", "resnetv2_18", "mobilevit_xxs"]
)
def test_timms_networks_give_the_same_features(name):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network = with_fitted_norms(timm.create_model(name, num_classes=0))
    fast = fused_timm_model(copy.deepcopy(network))
    x = torch.randn(2, 3, 96, 128)
    assert any(isinstance(module, Conv) for module in fast.modules())
    with torch.inference_mode():
        assert relative_error(fast(x), network(x)) < 1e-4
