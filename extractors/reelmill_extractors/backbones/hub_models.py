"""Loading and running transformers' image and video models."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from reelmill.errors import UserError
from reelmill.heads import Head, TextEncoder
from reelmill.weights.repositories import model_config
from reelmill_extractors.backbones.families import family_of, first_token
from reelmill_extractors.pretrained import load_model, load_processor

PROCESSING = {"return_tensors": "pt", "input_data_format": "channels_last"}


class HubNetwork:
    def __init__(self, folder: Path, precision: str = "float32", device: str = "cpu") -> None:
        self._folder = folder
        self._device = device
        self._dtype = getattr(torch, precision)
        config = model_config(folder)
        self._family = family_of(str(folder), config)
        # Checkpoints differ in whether they keep a pooler that nothing reads.
        unused = ("pooler.dense.weight", "pooler.dense.bias") if self._family.pool is first_token else ()
        model_class = _class_of(folder, config)
        self._model = load_model(folder, model_class, "model", unused, refuses_spare_weights=True)
        self._processor = load_processor(folder, getattr(transformers, self._family.processor), "processor")
        self.frames = self._family.frames(self._model.config.to_dict())
        is_plain = type(self._model) is transformers.MODEL_MAPPING[type(self._model.config)]
        self._plain_model = self._model if is_plain else self._model.base_model
        if self._family.fused_parts:
            _fuse_parts(self._plain_model, self._family.fused_parts)
        self._model.to(device, self._dtype)
        self._classifier = getattr(self._model, "classifier", None)
        if self._classifier is not None:
            # What its classifier would get is its authors' pooling.
            self._model.classifier = nn.Identity()

    def pixels(self, frames: list[np.ndarray]) -> Tensor:
        """(H, W, 3) uint8 frames -> (frames, 3, side, side), by the model's own processor."""
        if self._family.processor == "AutoVideoProcessor":
            inputs = self._processor(np.stack(frames), do_sample_frames=False, **PROCESSING)
        else:
            inputs = self._processor(frames, **PROCESSING)
        pixels = inputs["pixel_values_videos" if "pixel_values_videos" in inputs else "pixel_values"]
        return pixels.flatten(0, -4).to(self._device, self._dtype)

    def __call__(self, pixels: Tensor) -> Tensor:
        """(B, [frames,] 3, side, side) -> (B, D)."""
        if self._classifier is None:
            return self._family.pool(self._plain_model, pixels)
        return self._model(pixels).logits.flatten(1)

    def own_head(self) -> Head | None:
        linears = (
            [each for each in self._classifier.modules() if isinstance(each, nn.Linear)] if self._classifier else []
        )
        if not linears:
            return None
        names = [self._model.config.id2label[index] for index in range(linears[0].out_features)]
        return Head(names, linears[0].weight.detach().numpy(), linears[0].bias.detach().numpy())

    def text_encoder(self) -> TextEncoder:
        tokeniser = load_processor(self._folder, transformers.AutoTokenizer, "tokeniser")
        longest = self._model.config.text_config.max_position_embeddings

        @torch.inference_mode()
        def encode(texts: Sequence[str]) -> Head:
            tokens = tokeniser(
                list(texts), padding=self._family.text_padding, truncation=True, max_length=longest, return_tensors="pt"
            )
            weight = nn.functional.normalize(self._model.get_text_features(**tokens).pooler_output).numpy()
            return Head(list(texts), weight, np.zeros(len(weight), np.float32), float(self._model.logit_scale.exp()))

        return encode


def _fuse_parts(model: nn.Module, pattern: str) -> None:
    # Other families need not load Numba.
    from reelmill_extractors.networks.fusing import fused

    for name, part in list(model.named_modules()):
        if re.fullmatch(pattern, name):
            model.set_submodule(name, fused(part))


def _class_of(folder: Path, config: dict[str, Any]) -> Any:
    """The class that saved the checkpoint, so that every weight has its place."""
    name = str((config.get("architectures") or [""])[0])
    if hasattr(getattr(transformers, name, None), "from_pretrained"):
        return getattr(transformers, name)
    if "auto_map" in config:
        raise UserError(f"The model in {folder} needs its own code, which reelmill never runs. Choose another.")
    # The class has been renamed since, as X-CLIP's was.
    return transformers.AutoModel
