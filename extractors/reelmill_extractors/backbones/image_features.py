"""The `image_features` operator."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from reelmill.operators import Compute, Device, NamesWeights, NotInKey, Parameters, Transform
from reelmill.weights import Weights
from reelmill.weights.hub import HubModel
from reelmill.windows import Window
from reelmill_extractors.snippets import EitherSpelling, Precision


def _hub_repository(model: str) -> str:
    from reelmill_extractors.backbones.timm_models import hub_repository

    return hub_repository(model)


class ImageFeatures(Transform):
    """A timm model's pooled features of every `stride`-th frame: (T, D)."""

    version = 1
    takes = ("frames",)
    gives = "features"

    model: str
    weights: Annotated[str | None, NamesWeights()] = None
    revision: Annotated[str | None, NotInKey()] = None
    stride: int = Field(1, ge=1, le=10**9)
    crop: Annotated[Literal["center", "resize"], EitherSpelling] = "center"
    precision: Precision = "float32"

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.weights and self.revision:
            raise ValueError("has both weights and revision. A revision is for models from the hub")
        return self

    def parameters(self) -> Parameters:
        # A hub model is known by its repository and commit, however the config spells them.
        parameters = super().parameters()
        if not self.weights:
            del parameters["model"]
        return parameters

    def find_weights(self, folder: Path) -> dict[str, Weights]:
        if self.weights:
            return super().find_weights(folder)
        return {"weights": HubModel(self.model, self.revision, ("config.json", "model.safetensors"), _hub_repository)}

    def sliding_window(self) -> Window:
        return Window(stride=self.stride)

    def batch_size(self, device: Device) -> int:
        return 64 if device.is_gpu else 4

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        from reelmill_extractors.backbones.timm_models import FrameEncoder, load_timm_model
        from reelmill_extractors.inference import network_compute

        encode = FrameEncoder(load_timm_model(self.model, weights["weights"]), self.crop, self.precision, device.name)
        return network_compute(device, lambda windows: encode(windows.stack()[:, 0]))
