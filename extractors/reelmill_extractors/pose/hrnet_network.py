"""HRNet for pose (Sun et al., 2019), under the original checkpoint's key names."""

import re
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from reelmill_extractors.checkpoints import StateDict, load_strictly, read_state_dict
from reelmill_extractors.networks.fusing import fused

MMPOSE_PREFIXES = re.compile(r"^(backbone|keypoint_head|head)\.")


@dataclass(frozen=True)
class Shape:
    """The defaults are HRNet-W32's."""

    width: int = 32
    joints: int = 17
    stem: int = 64
    blocks: int = 4
    modules: tuple[int, ...] = (1, 4, 3)

    @classmethod
    def of(cls, state: StateDict) -> "Shape":
        if not {"final_layer.weight", "conv1.weight"} <= state.keys():
            return cls()

        def how_many(prefix: str) -> int:
            return len({name.removeprefix(prefix).split(".")[0] for name in state if name.startswith(prefix)}) or 1

        joints, width = state["final_layer.weight"].shape[:2]
        modules = tuple(how_many(f"stage{stage}.") for stage in (2, 3, 4))
        return cls(width, joints, len(state["conv1.weight"]), how_many("layer1."), modules)


def _conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


def _unit(inputs: int, outputs: int, size: int, stride: int = 1, *after: nn.Module) -> nn.Sequential:
    return nn.Sequential(_conv(inputs, outputs, size, stride), nn.BatchNorm2d(outputs), *after)


class Residual(nn.Module):
    """A basic block or a bottleneck, from each convolution's outputs and size."""

    def __init__(self, inputs: int, *layers: tuple[int, int]) -> None:
        super().__init__()
        self.depth = len(layers)
        widths = [inputs, *(outputs for outputs, _ in layers)]
        for number, (outputs, size) in enumerate(layers, 1):
            self.add_module(f"conv{number}", _conv(widths[number - 1], outputs, size))
            self.add_module(f"bn{number}", nn.BatchNorm2d(outputs))
        self.downsample = nn.Identity() if inputs == widths[-1] else _unit(inputs, widths[-1], 1)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for number in range(1, self.depth + 1):
            y = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(y.relu() if number > 1 else y))
        return (y + self.downsample(x)).relu()


class Exchange(nn.Module):
    """Blocks on every resolution, then each output is the sum of all resolutions, resampled."""

    def __init__(self, widths: list[int], blocks: int, outputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(*(Residual(w, (w, 3), (w, 3)) for _ in range(blocks))) for w in widths
        )
        self.fuse_layers = nn.ModuleList(
            nn.ModuleList(self._link(widths, source, target) for source in range(len(widths)))
            for target in range(outputs)
        )

    @staticmethod
    def _link(widths: list[int], source: int, target: int) -> nn.Module:
        if source == target:
            return nn.Identity()
        if source > target:
            return _unit(widths[source], widths[target], 1, 1, nn.Upsample(scale_factor=2 ** (source - target)))
        steps = [_unit(widths[source], widths[source], 3, 2, nn.ReLU()) for _ in range(target - source - 1)]
        return nn.Sequential(*steps, _unit(widths[source], widths[target], 3, 2))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        maps = [branch(x) for branch, x in zip(self.branches, maps, strict=True)]
        sums = ([link(x) for link, x in zip(links.children(), maps, strict=True)] for links in self.fuse_layers)
        return [sum(parts[1:], parts[0]).relu() for parts in sums]


class HrnetNetwork(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        stem = shape.stem
        self.conv1 = _conv(3, stem, 3, 2)
        self.bn1 = nn.BatchNorm2d(stem)
        self.conv2 = _conv(stem, stem, 3, 2)
        self.bn2 = nn.BatchNorm2d(stem)
        self.layer1 = nn.Sequential(
            *(
                Residual(4 * stem if block else stem, (stem, 1), (stem, 3), (4 * stem, 1))
                for block in range(shape.blocks)
            )
        )
        before = [4 * stem]
        for stage, modules in enumerate(shape.modules, 2):
            widths = [shape.width * 2**branch for branch in range(stage)]
            kept = [_unit(before[0], widths[0], 3, 1, nn.ReLU())] if stage == 2 else [nn.Identity() for _ in before]
            added = nn.Sequential(_unit(before[-1], widths[-1], 3, 2, nn.ReLU()))
            self.add_module(f"transition{stage - 1}", nn.ModuleList([*kept, added]))
            outputs = [stage] * (modules - 1) + [1 if stage == 4 else stage]
            self.add_module(f"stage{stage}", nn.Sequential(*(Exchange(widths, shape.blocks, n) for n in outputs)))
            before = widths
        self.final_layer = nn.Conv2d(shape.width, shape.joints, 1)

    def forward(self, crops: Tensor) -> Tensor:
        """(B, 3, H, W) -> (B, joints, H / 4, W / 4)."""
        maps = [self.layer1(self.bn2(self.conv2(self.bn1(self.conv1(crops)).relu())).relu())]
        for stage in (2, 3, 4):
            transitions = getattr(self, f"transition{stage - 1}")
            maps = getattr(self, f"stage{stage}")([t(x) for t, x in zip(transitions, [*maps, maps[-1]], strict=True)])
        return self.final_layer(maps[0])


def load_hrnet(path: Path) -> nn.Module:
    """From an original, mmpose 0.x or mmpose 1.x checkpoint of any width."""
    state = {}
    for name, tensor in read_state_dict(path).items():
        if not name.startswith("data_preprocessor."):
            state[MMPOSE_PREFIXES.sub("", name)] = tensor
    return fused(load_strictly(HrnetNetwork(Shape.of(state)), state, path, "HRNet for pose"))
