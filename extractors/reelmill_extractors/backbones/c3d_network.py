"""C3D (Tran et al., 2015) up to fc6, with mmaction2's key names and preprocessing."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from reelmill.windows import Windows
from reelmill_extractors.checkpoints import load_strictly, read_state_dict
from reelmill_extractors.networks.fusing import fused

WIDTHS = {"1a": 64, "2a": 128, "3a": 256, "3b": 256, "4a": 512, "4b": 512, "5a": 512, "5b": 512}
# Size and padding.
POOLS: dict[str, Any] = {"1a": ((1, 2, 2), 0), "2a": (2, 0), "3b": (2, 0), "4b": (2, 0), "5b": (2, (0, 1, 1))}
SHORT_SIDE = 128
CROP = 112
MEAN = (104.0, 117.0, 128.0)


class C3dNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for (name, outputs), inputs in zip(WIDTHS.items(), (3, *WIDTHS.values()), strict=False):
            self.add_module(f"conv{name}", nn.ModuleDict({"conv": nn.Conv3d(inputs, outputs, 3, padding=1)}))
        self.pools = nn.ModuleDict({name: nn.MaxPool3d(size, padding=pad) for name, (size, pad) in POOLS.items()})
        self.fc6 = nn.Linear(8192, 4096)

    def forward(self, x: Tensor) -> Tensor:
        """(B, 3, 16, 112, 112) -> (B, 4096)."""
        for name in WIDTHS:
            x = self.get_submodule(f"conv{name}.conv")(x).relu_()
            if name in POOLS:
                x = self.pools[name](x)
        return self.fc6(x.flatten(1)).relu()


def load_c3d(path: Path) -> nn.Module:
    """From the Sports-1M backbone, or from a whole recogniser that was tuned from it."""
    state = {name.removeprefix("backbone."): tensor for name, tensor in read_state_dict(path).items()}
    state = {name: tensor for name, tensor in state.items() if not name.startswith(("fc7.", "fc8.", "cls_head."))}
    return fused(load_strictly(C3dNetwork(), state, path, "C3D"))


def network_input(windows: Windows, device: str) -> Tensor:
    """(B, 3, 16, 112, 112): the centre of a short side of 128, less the mean."""
    height, width, _ = windows.rows[0].shape
    height, width = (int(side * SHORT_SIDE / min(height, width) + 0.5) for side in (height, width))
    top = (height - CROP) // 2
    left = (width - CROP) // 2
    crops = np.stack(
        [cv2.resize(frame, (width, height))[top : top + CROP, left : left + CROP] for frame in windows.rows]
    )
    pixels = torch.from_numpy(crops).to(device) - torch.tensor(MEAN, device=device)
    return pixels[torch.as_tensor(windows.indices, device=device)].permute(0, 4, 1, 2, 3)
