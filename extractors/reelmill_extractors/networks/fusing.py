"""Rewriting a convolutional network for inference: each convolution takes over the steps that follow it."""

import operator
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

from reelmill_extractors.networks.convolution import Activation, Conv, Geometry
from reelmill_extractors.networks.pooling import MaxPool

# A node's module's class, function or method.
ACTIVATIONS: dict[Any, Activation] = {
    **dict.fromkeys((nn.ReLU, torch.relu, functional.relu, "relu", "relu_"), "relu"),
    **dict.fromkeys((nn.SiLU, functional.silu), "swish"),
}
DOES_NOTHING = (nn.Identity, nn.Dropout)


def fused(network: nn.Module) -> nn.Module:
    """The same function of one tensor, in `eval` mode. The network must be traceable."""
    return fused_graph(fx.symbolic_trace(network.eval()))


def fused_graph(traced: fx.GraphModule) -> nn.Module:
    graph = traced.graph
    for node in list(graph.nodes):
        if _kind(traced, node) in DOES_NOTHING and len(node.args) == 1:
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)
    for node in list(graph.nodes):
        if _kind(traced, node) in (nn.Conv2d, nn.Conv3d):
            _fuse(traced, node)
        elif _kind(traced, node) in (nn.MaxPool2d, nn.MaxPool3d):
            _replace(traced, node, MaxPool.like(traced.get_submodule(node.target)))
    for node in graph.nodes:
        if _kind(traced, node) is Conv and len(node.args) == 2:
            conv: Any = traced.get_submodule(node.target)
            conv.may_overwrite_shortcut = _is_last_to_read_shortcut(traced, node)
    traced.delete_all_unused_submodules()
    traced.recompile()
    return traced.requires_grad_(False)


def _kind(traced: fx.GraphModule, node: fx.Node | None) -> Any:
    if node is None or node.op not in ("call_module", "call_function", "call_method"):
        return None
    return type(traced.get_submodule(str(node.target))) if node.op == "call_module" else node.target


def _only_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _absorb(node: fx.Node, follower: fx.Node) -> None:
    follower.replace_all_uses_with(node)
    node.graph.erase_node(follower)


def _replace(traced: fx.GraphModule, node: fx.Node, module: nn.Module) -> None:
    """Under the node's own name, because one module may be called in several places."""
    node.target = f"fused_{node.name}"
    traced.add_module(node.target, module)


def _fuse(traced: fx.GraphModule, node: fx.Node) -> None:
    conv: Any = traced.get_submodule(str(node.target))
    if conv.padding_mode != "zeros" or isinstance(conv.padding, str) or len(node.args) != 1:
        return
    weight, bias = _folded(traced, node, conv)
    _take_shortcut(traced, node)
    activation: Activation = "none"
    if (follower := _only_user(node)) and _kind(traced, follower) in ACTIVATIONS:
        activation = ACTIVATIONS[_kind(traced, follower)]
        _absorb(node, follower)
    geometry = Geometry(conv.stride, conv.padding, conv.dilation, conv.groups)
    _replace(traced, node, Conv(weight.detach(), bias.detach(), geometry, activation))


def _folded(traced: fx.GraphModule, node: fx.Node, conv: Any) -> tuple[Tensor, Tensor]:
    """The weight and bias, with the BatchNorm that follows."""
    follower = _only_user(node)
    if follower and _kind(traced, follower) in (nn.BatchNorm2d, nn.BatchNorm3d):
        norm: Any = traced.get_submodule(str(follower.target))
        if norm.track_running_stats:
            _absorb(node, follower)
            statistics = norm.running_mean, norm.running_var, norm.eps
            return fuse_conv_bn_weights(conv.weight, conv.bias, *statistics, norm.weight, norm.bias)
    return conv.weight, conv.weight.new_zeros(conv.out_channels) if conv.bias is None else conv.bias


def _take_shortcut(traced: fx.GraphModule, node: fx.Node) -> None:
    """Of two convolutions whose results are added, the later one takes the other's."""
    follower = _only_user(node)
    if not follower or _kind(traced, follower) is not operator.add:
        return
    others = [each for each in follower.args if each is not node]
    if len(others) == 1 and isinstance(others[0], fx.Node) and others[0] < node:
        node.args = (*node.args, others[0])
        _absorb(node, follower)


def _is_last_to_read_shortcut(traced: fx.GraphModule, node: fx.Node) -> bool:
    """Only convolutions are known to keep no view of their input, and to return a tensor that nothing else holds."""
    x, shortcut = node.args
    assert isinstance(shortcut, fx.Node)
    are_convolutions = all(_kind(traced, each) is Conv for each in (shortcut, *shortcut.users))
    return are_convolutions and x is not shortcut and max(shortcut.users) is node
