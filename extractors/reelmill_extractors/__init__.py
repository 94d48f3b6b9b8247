"""The built-in operators, and the two that are also useful as plain functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reelmill_extractors.backbones.i3d_checkpoint import load_i3d
    from reelmill_extractors.flow.estimate import tvl1_flow

__all__ = ["load_i3d", "tvl1_flow"]

# Imported on first use, because reading a config must load neither torch nor Numba.
_MODULES = {"load_i3d": "backbones.i3d_checkpoint", "tvl1_flow": "flow.estimate"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
