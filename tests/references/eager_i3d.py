"""I3D as it is ordinarily written: separate convolutions, BatchNorm and padded pools, under piergiaj's key names."""

import math

import torch
from torch import nn
from torch.nn import functional


def pad_same(x, kernel, stride):
    padding = []
    for length, size, step in reversed(list(zip(map(int, x.shape[2:]), kernel, stride, strict=True))):
        total = max((math.ceil(length / step) - 1) * step + size - length, 0)
        padding += [total // 2, total - total // 2]
    return functional.pad(x, padding)


def pool(x, kernel, stride):
    return functional.max_pool3d(pad_same(x, kernel, stride), kernel, stride)


class Unit(nn.Module):
    def __init__(self, inputs, outputs, size=1, stride=1):
        super().__init__()
        self.conv3d = nn.Conv3d(inputs, outputs, size, stride, bias=False)
        self.bn = nn.BatchNorm3d(outputs, eps=1e-3)

    def forward(self, x):
        return self.bn(self.conv3d(pad_same(x, self.conv3d.kernel_size, self.conv3d.stride))).relu()


class Block(nn.Module):
    def __init__(self, inputs, a, b, c, d, e, f):
        super().__init__()
        self.b0 = Unit(inputs, a)
        self.b1a = Unit(inputs, b)
        self.b1b = Unit(b, c, 3)
        self.b2a = Unit(inputs, d)
        self.b2b = Unit(d, e, 3)
        self.b3b = Unit(inputs, f)

    def forward(self, x):
        pooled = pool(x, (3, 3, 3), (1, 1, 1))
        return torch.cat([self.b0(x), self.b1b(self.b1a(x)), self.b2b(self.b2a(x)), self.b3b(pooled)], 1)


class EagerI3d(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.Conv3d_1a_7x7 = Unit(channels, 64, 7, 2)
        self.Conv3d_2b_1x1 = Unit(64, 64)
        self.Conv3d_2c_3x3 = Unit(64, 192, 3)
        self.Mixed_3b = Block(192, 64, 96, 128, 16, 32, 32)
        self.Mixed_3c = Block(256, 128, 128, 192, 32, 96, 64)
        self.Mixed_4b = Block(480, 192, 96, 208, 16, 48, 64)
        self.Mixed_4c = Block(512, 160, 112, 224, 24, 64, 64)
        self.Mixed_4d = Block(512, 128, 128, 256, 24, 64, 64)
        self.Mixed_4e = Block(512, 112, 144, 288, 32, 64, 64)
        self.Mixed_4f = Block(528, 256, 160, 320, 32, 128, 128)
        self.Mixed_5b = Block(832, 256, 160, 320, 32, 128, 128)
        self.Mixed_5c = Block(832, 384, 192, 384, 48, 128, 128)
        self.logits = nn.ModuleDict({"conv3d": nn.Conv3d(1024, 400, 1)})

    def forward(self, x):
        x = pool(self.Conv3d_1a_7x7(x), (1, 3, 3), (1, 2, 2))
        x = pool(self.Conv3d_2c_3x3(self.Conv3d_2b_1x1(x)), (1, 3, 3), (1, 2, 2))
        x = pool(self.Mixed_3c(self.Mixed_3b(x)), (3, 3, 3), (2, 2, 2))
        x = self.Mixed_4f(self.Mixed_4e(self.Mixed_4d(self.Mixed_4c(self.Mixed_4b(x)))))
        x = self.Mixed_5c(self.Mixed_5b(pool(x, (2, 2, 2), (2, 2, 2))))
        return functional.avg_pool3d(x, (2, *map(int, x.shape[3:])), 1).mean(dim=(2, 3, 4))


def load_eager_i3d(path):
    state = torch.load(path, weights_only=True)
    network = EagerI3d(state["Conv3d_1a_7x7.conv3d.weight"].shape[1])
    network.load_state_dict(state)
    return network.eval()


def seeded_i3d(channels, seed=0):
    """Random weights that keep activations alive through every layer."""
    torch.manual_seed(seed)
    network = EagerI3d(channels)
    for module in network.modules():
        if isinstance(module, nn.Conv3d):
            nn.init.kaiming_normal_(module.weight)
        elif isinstance(module, nn.BatchNorm3d):
            for tensor, low, high in (
                (module.weight, 0.8, 1.2),
                (module.bias, -0.1, 0.1),
                (module.running_mean, -0.1, 0.1),
                (module.running_var, 0.8, 1.6),
            ):
                nn.init.uniform_(tensor, low, high)
    return network.eval()
