"""The `image_features` operator."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from reelmill.errors import UserError
from reelmill.heads import Head
from reelmill.operators import Compute, Device, NamesWeights, Parameters, Transform
from reelmill.weights import Weights
from reelmill.weights.repositories import ModelConfig, model_config
from reelmill.windows import Window
from reelmill_extractors.backbones.families import family_of, is_timm
from reelmill_extractors.backbones.hub_operator import HubOperator
from reelmill_extractors.snippets import EitherSpelling


class ImageFeatures(HubOperator):
    """A timm or transformers model's pooled features of every `stride`-th frame: (T, D)."""

    version = 1

    # A checkpoint, of which `model` is then the architecture in timm.
    weights: Annotated[str | None, NamesWeights()] = None
    stride: int = Field(1, ge=1, le=10**9)
    crop: Annotated[Literal["center", "resize"], EitherSpelling] = "center"

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.weights and self.revision:
            raise ValueError("has both weights and revision. A revision is for models from the hub")
        return self

    def parameters(self) -> Parameters:
        return Transform.parameters(self) if self.weights else super().parameters()

    def find_weights(self, folder: Path) -> dict[str, Weights]:
        return Transform.find_weights(self, folder) if self.weights else super().find_weights(folder)

    def names_a_repository(self) -> bool:
        return "/" not in self.model or super().names_a_repository()

    def repository_of(self, model: str) -> str:
        if "/" in model:
            return super().repository_of(model)
        from reelmill_extractors.backbones.timm_models import hub_repository

        return hub_repository(model)

    def needs(self, name: str, config: ModelConfig) -> list[tuple[str, ...]]:
        if is_timm(config):
            return []
        if family_of(name, config).frames_at:
            raise UserError(f"{name} is a video model. Use `op: video_features`.")
        if self.crop != "center":
            raise UserError(f"{name} crops frames as its own processor says. Remove `crop`.")
        return super().needs(name, config)

    def memory_bytes(self, weights: dict[str, Path]) -> int:
        return 0 if self.weights else super().memory_bytes(weights)

    def own_head(self, weights: dict[str, Path]) -> Head | None:
        # A checkpoint does not say what its classes are.
        if self.weights:
            return None
        if not self._is_timm(weights):
            return super().own_head(weights)
        from reelmill_extractors.backbones.timm_models import timm_head

        return timm_head(weights["weights"])

    def is_text_aligned(self, weights: dict[str, Path]) -> bool:
        return not self.weights and super().is_text_aligned(weights)

    def sliding_window(self) -> Window:
        return Window(stride=self.stride)

    def batch_size(self, device: Device) -> int:
        return 64 if device.is_gpu else 4

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        from reelmill_extractors.inference import network_compute

        if not self._is_timm(weights):
            from reelmill_extractors.backbones.hub_models import HubNetwork

            network = HubNetwork(weights["weights"], self.precision, device.name)
            return network_compute(device, lambda windows: network(network.pixels(list(windows.stack()[:, 0]))))
        from reelmill_extractors.backbones.timm_models import FrameEncoder, load_timm_model

        encode = FrameEncoder(load_timm_model(self.model, weights["weights"]), self.crop, self.precision, device.name)
        return network_compute(device, lambda windows: encode(windows.stack()[:, 0]))

    def _is_timm(self, weights: dict[str, Path]) -> bool:
        return bool(self.weights) or is_timm(model_config(weights["weights"]))
