"""OpenPose's COCO-18 body network (Cao et al., 2017), under its Caffe layer names."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from reelmill_extractors.checkpoints import load_strictly, read_state_dict
from reelmill_extractors.networks.fusing import fused

STRIDE = 8
STAGES = 6
# The part affinity fields, and the joints with a background map.
BRANCH_OUTPUTS = {"L1": 38, "L2": 19}
TRUNK = {
    "conv1_1": 64,
    "conv1_2": 64,
    "conv2_1": 128,
    "conv2_2": 128,
    **{f"conv3_{number}": 256 for number in (1, 2, 3, 4)},
    "conv4_1": 512,
    "conv4_2": 512,
    "conv4_3_CPM": 256,
    "conv4_4_CPM": 128,
}
POOLED = ("conv1_2", "conv2_2", "conv3_4")


def _branch(stage: int, branch: str) -> Iterator[tuple[str, int, int]]:
    """Each layer's name, outputs and kernel size."""
    hidden = [(128, 3)] * 3 + [(512, 1)] if stage == 1 else [(128, 7)] * 5 + [(128, 1)]
    for number, (outputs, size) in enumerate([*hidden, (BRANCH_OUTPUTS[branch], 1)], 1):
        yield f"conv5_{number}_CPM_{branch}" if stage == 1 else f"Mconv{number}_stage{stage}_{branch}", outputs, size


class OpenPoseNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(2)
        self._add_chain(3, ((name, outputs, 3) for name, outputs in TRUNK.items()))
        for stage in range(1, STAGES + 1):
            for branch in BRANCH_OUTPUTS:
                self._add_chain(128 if stage == 1 else 128 + sum(BRANCH_OUTPUTS.values()), _branch(stage, branch))

    def _add_chain(self, inputs: int, layers: Iterator[tuple[str, int, int]]) -> None:
        for name, outputs, size in layers:
            self.add_module(name, nn.Conv2d(inputs, outputs, size, padding=size // 2))
            inputs = outputs

    def forward(self, x: Tensor) -> Tensor:
        """(B, 3, H, W) BGR in [-0.5, 0.5) -> (B, 38 + 19, H / 8, W / 8)."""
        for name in TRUNK:
            x = self.get_submodule(name)(x).relu()
            x = self.pool(x) if name in POOLED else x
        maps: list[Tensor] = []
        for stage in range(1, STAGES + 1):
            inputs = torch.cat([*maps, x], dim=1)
            maps = []
            for branch in BRANCH_OUTPUTS:
                y = inputs
                for number, (name, _, _) in enumerate(_branch(stage, branch)):
                    y = self.get_submodule(name)(y.relu() if number else y)
                maps.append(y)
        return torch.cat(maps, dim=1)


def load_openpose(path: Path) -> nn.Module:
    return fused(load_strictly(OpenPoseNetwork(), read_state_dict(path), path, "OpenPose's COCO body network"))
