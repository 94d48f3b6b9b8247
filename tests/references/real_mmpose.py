"""Importing the mmpose package without its compiled dependencies, and seeding its HRNet."""

import importlib
import sys
from importlib.util import find_spec
from types import ModuleType

import pytest
import torch

HRNET_W32 = "td-hm_hrnet-w32_8xb64-210e_coco-256x192"


def import_mmpose():
    if not find_spec("mmpose"):
        pytest.skip("tests/install-references.sh installs mmpose")
    for part in ("", ".coco", ".cocoeval", ".mask"):
        sys.modules.setdefault(f"xtcocotools{part}", importlib.import_module(f"pycocotools{part}"))
    unused = {"mmdet": (), "mmdet.utils": ("ConfigType", "reduce_mean"), "mmcv.ops": ("MultiScaleDeformableAttention",)}
    for name, attributes in unused.items():
        vars(sys.modules.setdefault(name, ModuleType(name))).update(dict.fromkeys(attributes, object))
    return importlib.import_module("mmpose.apis")


def seeded(model):
    """Random weights, with BatchNorm fitted to random pictures so that the output depends on the input."""
    torch.manual_seed(0)
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
        elif isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.2, 0.6)
            torch.nn.init.uniform_(module.bias, -0.1, 0.3)
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.nn.functional.interpolate(torch.randn(2, 3, 32, 24), scale_factor=4), None, mode="tensor")
    return model.eval()
