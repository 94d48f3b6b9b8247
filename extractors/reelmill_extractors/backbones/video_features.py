"""The `video_features` operator."""

from pathlib import Path

import numpy as np
from pydantic import Field

from reelmill.errors import UserError
from reelmill.heads import Head
from reelmill.operators import Compute, Device
from reelmill.weights.repositories import ModelConfig, model_config
from reelmill.windows import Windows
from reelmill_extractors.backbones.families import family_of, is_timm
from reelmill_extractors.backbones.hub_operator import HubOperator
from reelmill_extractors.snippets import MAX_WINDOW_ROWS, SnippetOperator

IMAGE_MODEL_FRAMES = 8


def evenly_spread(frames: int, window: int) -> np.ndarray:
    """(frames,) places in the window: the middles of equal parts. A short window repeats some."""
    return (2 * np.arange(frames) + 1) * window // (2 * frames)


class VideoFeatures(HubOperator, SnippetOperator):
    """A transformers model's features of each window: (T, D)."""

    version = 1

    # Of each window. By default, as many as the model was trained with.
    frames: int | None = Field(None, ge=1, le=MAX_WINDOW_ROWS)

    def needs(self, name: str, config: ModelConfig) -> list[tuple[str, ...]]:
        if is_timm(config):
            raise UserError(f"{name} is one of timm's models. Use `op: image_features`.")
        family = family_of(name, config)
        if self.frames not in (None, family.frames(config)) and family.frames_at and not family.takes_any_frames:
            raise UserError(f"{name} takes only as many frames as it was trained with. Remove `frames`.")
        return super().needs(name, config)

    def own_head(self, weights: dict[str, Path]) -> Head | None:
        """An image model's rows are scaled here, and its classifier would misread them."""
        is_video_model = family_of(self.model, model_config(weights["weights"])).frames_at
        return super().own_head(weights) if is_video_model else None

    def batch_size(self, device: Device) -> int:
        # One clip's matrices are large enough to keep a core busy.
        return 16 if device.is_gpu else 1

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        import torch
        from torch.nn.functional import normalize

        from reelmill_extractors.backbones.hub_models import HubNetwork
        from reelmill_extractors.inference import network_compute

        network = HubNetwork(weights["weights"], self.precision, device.name)
        places = evenly_spread(self.frames or network.frames or min(IMAGE_MODEL_FRAMES, self.window), self.window)

        def forward(windows: Windows) -> torch.Tensor:
            used, indices = np.unique(windows.indices[:, places], return_inverse=True)
            pixels = network.pixels([windows.rows[index] for index in used])
            clips = torch.as_tensor(indices, device=device.name)
            if network.frames:
                return network(pixels[clips])
            return normalize(normalize(network(pixels).float())[clips].mean(dim=1))

        return network_compute(device, forward)
