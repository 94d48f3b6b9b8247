"""Putting timm's convolutional networks on the fast path."""

import timm
from timm.layers import BatchNormAct2d
from torch import fx, nn

from reelmill_extractors.networks.fusing import fused_graph

# Transformers have a few too, and nothing to gain.
MIN_CONVOLUTIONS = 5


class _Tracer(fx.Tracer):
    """It does not look into the layers that timm knows to be untraceable."""

    def __init__(self) -> None:
        super().__init__(autowrap_functions=tuple(timm.models.get_notrace_functions()))

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return type(module) in timm.models.get_notrace_modules() or super().is_leaf_module(module, name)


def fused_timm_model(model: nn.Module) -> nn.Module:
    """The same function. A model that cannot be traced runs as it is."""
    if sum(isinstance(each, nn.Conv2d) for each in model.modules()) < MIN_CONVOLUTIONS:
        return model.eval()
    for name, module in list(model.named_modules()):
        if type(module) is BatchNormAct2d:
            model.set_submodule(name, _in_two_steps(module))
    try:
        traced = fx.GraphModule(model, _Tracer().trace(model.eval()))
    except Exception:  # Where a step depends on its input's shape, tracing fails in many ways.
        return model
    return fused_graph(traced)


def _in_two_steps(layer: BatchNormAct2d) -> nn.Module:
    norm = nn.BatchNorm2d(layer.num_features, layer.eps, None, layer.affine, layer.track_running_stats)
    norm.load_state_dict(layer.state_dict(), strict=False)
    return nn.Sequential(norm, layer.act)
