"""Writing torch's networks as ONNX, and running rtmlib."""

import warnings
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from reelmill_extractors.networks.onnx_network import onnx_session
from tests.references.real_mmpose import import_mmpose


def export(network, shape, path, opset=11, **options):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(), (torch.randn(shape),), path, dynamo=False, input_names=["x"], opset_version=opset, **options
        )
    return Path(path)


def export_rtmpose(path, depth=0.67, width=0.75):
    """mmpose's own layers under seeded weights. The defaults are RTMPose-m's."""
    import_mmpose()
    from mmpose.models.backbones import CSPNeXt
    from mmpose.models.heads import RTMCCHead

    torch.manual_seed(0)
    layers = {"norm_cfg": {"type": "BN"}, "act_cfg": {"type": "SiLU"}}
    backbone = CSPNeXt(deepen_factor=depth, widen_factor=width, out_indices=(4,), **layers)
    attention = {"hidden_dims": 256, "s": 128, "expansion_factor": 2, "act_fn": "SiLU"}
    attention |= dict.fromkeys(("dropout_rate", "drop_path", "use_rel_bias", "pos_enc"), 0)
    head = RTMCCHead(int(1024 * width), 17, (192, 256), (6, 8), 2.0, 7, attention, decoder=None)
    network = torch.nn.Sequential(backbone, head)
    # Fitted BatchNorm makes the output depend on the input. Scores stay low, as where a model is unsure.
    for module in network.modules():
        module.momentum = 1.0
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        network.train()(torch.nn.functional.interpolate(torch.randn(2, 3, 32, 24), scale_factor=8))
        head.cls_x.weight *= 0.01
        head.cls_y.weight *= 0.01
    return export(network, (1, 3, 256, 192), path, dynamic_axes={"x": {0: "batch"}})


def rtmlib_tool(name, path, size, **options):
    """On one thread."""
    if not find_spec("rtmlib"):
        pytest.skip("tests/install-references.sh installs rtmlib")
    # This comes first, because it turns ONNX Runtime's telemetry off.
    session = onnx_session(Path(path).read_bytes(), 1)
    import rtmlib

    tool = getattr(rtmlib, name)(str(path), size, **options)
    tool.session = session
    return tool
