"""Finding, loading and feeding timm's image models."""

from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from safetensors import SafetensorError
from torch import nn
from torch.nn.functional import interpolate

from reelmill.errors import UserError, suggestion
from reelmill.heads import Head
from reelmill_extractors.backbones.timm_fusing import fused_timm_model
from reelmill_extractors.checkpoints import load_strictly, read_state_dict


def _check_name(name: str) -> None:
    tagged = timm.list_pretrained()
    if not timm.is_model(name) or ("." in name and name not in tagged):
        raise UserError(f'timm has no model "{name}". {suggestion(name, [*timm.list_models(), *tagged])}')


def hub_repository(name: str) -> str:
    """The repository of `resnet18` or `resnet18.a1_in1k`."""
    _check_name(name)
    config = timm.get_pretrained_cfg(name)
    if not config or not config.hf_hub_id:
        raise UserError(f'timm has no published weights for "{name}". Give a checkpoint as `weights`.')
    return config.hf_hub_id


def _whole_model(folder: Path) -> Any:
    try:
        return timm.create_model(f"local-dir:{folder}", pretrained=True)
    except (KeyError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"{folder} holds no model that this timm can load: {' '.join(str(error).split()):.300}"
        ) from None


def load_timm_model(name: str, weights: Path) -> nn.Module:
    """The model without its classifier, from a hub snapshot's folder or from a checkpoint of architecture `name`."""
    if weights.is_dir():
        # Without its classifier, timm would leave a missing weight random.
        _whole_model(weights)
        return timm.create_model(f"local-dir:{weights}", pretrained=True, num_classes=0)
    _check_name(name)
    model = timm.create_model(name, num_classes=0)
    # A checkpoint may have been tuned for any classes, or for none.
    classifiers = np.atleast_1d(model.pretrained_cfg.get("classifier") or [])
    state = read_state_dict(weights)
    own = model.state_dict()
    state = {key: tensor for key, tensor in state.items() if key in own or key.rpartition(".")[0] not in classifiers}
    return load_strictly(model, state, weights, name)


def timm_head(folder: Path) -> Head | None:
    """If its classifier is one linear layer, and its classes have names."""
    model = _whole_model(folder)
    linear = model.get_classifier()
    names = model.pretrained_cfg.get("label_names")
    if not names and (subset := timm.data.infer_imagenet_subset(model)):
        known = timm.data.ImageNetInfo(subset)
        names = [known.index_to_description(index) for index in range(known.num_classes())]
    if not names or not isinstance(linear, nn.Linear) or linear.bias is None:
        return None
    return Head(list(names), linear.weight.detach().numpy(), linear.bias.detach().numpy())


class FrameEncoder:
    """Applies a model with the input size, crop, mean and spread that timm records for it."""

    def __init__(self, model: nn.Module, crop: str, precision: str, device: str) -> None:
        self._config = timm.data.resolve_model_data_config(model)
        self._crop = crop
        self._device = device
        self._dtype = getattr(torch, precision)
        self._model = fused_timm_model(model).to(device, self._dtype)
        self._mean, self._spread = (
            255 * torch.tensor(self._config[key], device=device).view(-1, 1, 1) for key in ("mean", "std")
        )

    def __call__(self, frames: np.ndarray) -> torch.Tensor:
        """(B, H, W, 3) uint8 -> (B, D)."""
        height, width = self._config["input_size"][1:]
        size = (height, width)
        if self._crop == "center":
            covering = [int(side / self._config["crop_pct"]) for side in size]
            zoom = max(Fraction(side, have) for side, have in zip(covering, frames.shape[1:3], strict=True))
            size = (int(frames.shape[1] * zoom), int(frames.shape[2] * zoom))
        mode = "bilinear" if self._config["interpolation"] == "bilinear" else "bicubic"
        lines, down = _resizing(frames.shape[1], size[0], height, mode, self._device)
        columns, across = _resizing(frames.shape[2], size[1], width, mode, self._device)
        planes = torch.from_numpy(frames).to(self._device)[:, lines, columns].permute(0, 3, 1, 2)
        pixels = down @ (planes.to(torch.float32, memory_format=torch.contiguous_format) @ across.T)
        return self._model(pixels.clamp_(0, 255).sub_(self._mean).div_(self._spread).to(self._dtype)).flatten(1)


@lru_cache(16)
def _resizing(length: int, resized: int, kept: int, mode: str, device: str) -> tuple[slice, torch.Tensor]:
    """Resizing one axis and keeping its middle, as the pixels that count and a (kept, pixels) matrix.

    Two products with such matrices take half of the time of torch's own resizing.
    """
    matrix = interpolate(torch.eye(length)[None, None], (resized, length), mode=mode, antialias=True)[0, 0]
    first = round((resized - kept) / 2)
    matrix = matrix[first : first + kept]
    used = matrix.any(dim=0).nonzero()
    span = slice(int(used[0]), int(used[-1]) + 1)
    return span, matrix[:, span].contiguous().to(device)
