"""The `i3d` operator."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from reelmill.heads import Backbone, Head
from reelmill.operators import Compute, Device, WeightsName
from reelmill.streams import PixelFrame, StreamType
from reelmill.weights.named import named_checkpoints
from reelmill_extractors.snippets import MAX_WINDOW_ROWS, EitherSpelling, Precision, SnippetOperator

# Fewer frames leave nothing after the network's three temporal halvings and its final pool of two steps.
MIN_WINDOW_ROWS = 9


class I3d(SnippetOperator, Backbone):
    """Inception-I3D's pooled features of RGB or flow snippets: (T, [10 crops,] [7, 7,] 1024)."""

    version = 1
    takes = ("frames", "flow")
    takes_tensors = True
    gives = "features"
    unkeyed_at = {"grid": False}

    weights: WeightsName
    window: int = Field(16, ge=MIN_WINDOW_ROWS, le=MAX_WINDOW_ROWS)
    crop: Annotated[Literal["center", "resize", "ten"], EitherSpelling] = "center"
    size: int = Field(224, ge=32, le=1024)
    precision: Precision = "float32"
    grid: bool = False

    def check_input(self, input_type: StreamType) -> None:
        kind = input_type.kind
        checkpoint = named_checkpoints().get(self.weights)
        if checkpoint and checkpoint.takes != kind:
            raise ValueError(f"gives {kind}, but {self.weights} was trained on {checkpoint.takes}")

    def output_type(self, frame: PixelFrame) -> StreamType:
        crops = ("crop",) if self.crop == "ten" else ()
        cells = ("y", "x") if self.grid else ()
        return StreamType("features", (*crops, *cells, "feature"))

    def own_head(self, weights: dict[str, Path]) -> Head:
        from torchvision.models.video import R3D_18_Weights

        from reelmill_extractors.backbones.i3d_checkpoint import load_i3d

        network = load_i3d(weights["weights"])
        names = R3D_18_Weights.KINETICS400_V1.meta["categories"]
        if len(network.class_bias) != len(names):
            names = [f"class {index}" for index in range(len(network.class_bias))]
        return Head(list(names), network.class_weight.numpy(), network.class_bias.numpy())

    def batch_size(self, device: Device) -> int:
        # On a CPU larger batches are no faster; only overlapping windows gain, by sharing their preprocessing.
        return max(1, 256 // self.window) if device.is_gpu else max(1, min(self.window // self.stride, 16))

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        import torch

        from reelmill.errors import UserError
        from reelmill.windows import Windows
        from reelmill_extractors.backbones.i3d_checkpoint import load_i3d
        from reelmill_extractors.backbones.i3d_input import network_views
        from reelmill_extractors.inference import network_compute

        dtype = getattr(torch, self.precision)
        network = load_i3d(weights["weights"]).to(device.name, dtype)
        describe = network.feature_grid if self.grid else network

        def forward(windows: Windows) -> torch.Tensor:
            if windows.rows[0].shape[-1] != network.channels:
                trained_on = "frames" if network.channels == 3 else "flow"
                raise UserError(
                    f"{self.weights} was trained on {trained_on}. Change the stage's `input` or its `weights`."
                )
            groups = torch.as_tensor(windows.indices, device=device.name).split(len(windows) if device.is_gpu else 1)
            views = [
                torch.cat([describe(rows[group].to(dtype).permute(0, 4, 1, 2, 3)) for group in groups])
                for rows in network_views(windows.rows, self.crop, self.size, device.name)
            ]
            return torch.stack(views, dim=1) if self.crop == "ten" else views[0]

        return network_compute(device, forward)
