"""Whole runs of convolutional networks on one core, less their start-up, against the runtimes' bare networks.

HRNet has seeded weights.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch

from benchmarks.common import DATA, FRAMES, WEIGHTS, YOLOX, median_seconds, run_costs
from reelmill_extractors.backbones.timm_fusing import fused_timm_model
from reelmill_extractors.networks.fusing import fused
from reelmill_extractors.networks.onnx_network import onnx_session
from reelmill_extractors.pose.hrnet_network import HrnetNetwork, Shape
from tests.comparing import relative_error
from tests.references.eager_i3d import load_eager_i3d
from tests.references.onnx_models import export

ROUNDS = 3
RESNET = "resnet50.a1_in1k"


def in_openvino(path, pixels):
    # Importing its converter would send usage statistics.
    sys.modules["openvino.tools.ovc"] = None
    import openvino

    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "bf16"}
    model = openvino.Core().compile_model(str(path), "CPU", settings)
    return lambda: model(pixels)


def compare(name, network, speed_up, shape, stages, folder):
    videos = [path for path in (DATA / "clips").iterdir() if path.stem != "person23_running_d3_uncomp"]
    path = export(network, shape, folder / "network.onnx")
    pixels = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    session = onnx_session(path.read_bytes(), 1)
    with torch.inference_mode():
        ours = speed_up(network)(torch.from_numpy(pixels).repeat_interleave(4, dim=0))[:1] if speed_up else None
    peers = {
        "float32": ("ONNX Runtime", lambda: session.run(None, {"x": pixels})),
        "bfloat16": ("OpenVINO", in_openvino(path, pixels)),
    }
    for precision, (peer, run_peer) in peers.items():
        rounds = []
        for _ in range(ROUNDS):
            seconds, rows = run_costs(stages | {"it": stages["it"] | {"precision": precision}}, videos)
            items = (rows["people"][..., 4] > 0).sum() if "people" in rows else len(rows["it"])
            rounds.append((1e3 * seconds / items, 1e3 * median_seconds(run_peer)))
        own_ms, peer_ms = np.median(rounds, axis=0)
        yield f"{name}, {precision}: {own_ms:.1f} ms, {peer} {peer_ms:.1f} ms: {peer_ms / own_ms:.2f}x"
    if speed_up:
        yield f"{name}: {relative_error(ours, session.run(None, {'x': pixels})[0]):.0e} from ONNX Runtime"


def measure():
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        resnet = timm.create_model(RESNET, pretrained=True, num_classes=0)
        stages = {"frames": FRAMES, "it": {"op": "image_features", "input": "frames", "model": RESNET}}
        yield from compare("ResNet-50", resnet, fused_timm_model, (1, 3, 224, 224), stages, folder)

        hrnet = HrnetNetwork(Shape())
        torch.save(hrnet.state_dict(), folder / "hrnet.pth")
        people = {"op": "people", "input": "frames", "detector": str(YOLOX), "detect_every": 5}
        pose = {"op": "hrnet", "input": "frames", "boxes": "people", "weights": str(folder / "hrnet.pth")}
        stages = {"frames": FRAMES | {"fps": 10}, "people": people, "it": pose | {"flip_test": False}}
        yield from compare("HRNet-W32", hrnet, fused, (1, 3, 256, 192), stages, folder)

        i3d = {"op": "i3d", "input": "frames", "weights": str(WEIGHTS["frames"].absolute())}
        eager = load_eager_i3d(WEIGHTS["frames"])
        yield from compare("I3D", eager, None, (1, 3, 16, 224, 224), {"frames": FRAMES, "it": i3d}, folder)
