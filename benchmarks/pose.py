"""The default preset's pose on real video and one core, against HRNet with DETR, and against rtmlib.

RTMPose-m and HRNet have seeded weights, and the detectors real ones.
"""

import io
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.fx.experimental.optimization import fuse

from benchmarks.common import DATA, FRAMES, YOLOX, median_seconds, run_costs, timed
from reelmill.operators import Device
from reelmill.weights.hub_client import hub_file
from reelmill_extractors.people.hub_detector import HubDetector
from reelmill_extractors.people.settings import HUB_FILES
from reelmill_extractors.pose.hrnet_network import HrnetNetwork, Shape
from tests.references.onnx_models import export_rtmpose, rtmlib_tool

DETECT_EVERY = 5
PEOPLE = 2
CLIP_STEP = 15


def rtmlib_loop(videos, detector, estimator, detect_every):
    """The number of crops. Its own tracker needs real joints, so boxes stay between detections."""
    crops = 0
    for path in videos:
        capture = cv2.VideoCapture(str(path))
        for number, frame in enumerate(frames_of(capture)):
            frame = cv2.resize(frame, (round(256 * frame.shape[1] / frame.shape[0]), 256))
            if number % detect_every == 0:
                boxes = [box for box, kind in zip(*detector(frame), strict=True) if kind == 0][:PEOPLE]
            if boxes:
                estimator(frame, boxes)
            crops += len(boxes)
    return crops


def frames_of(capture):
    while (read := capture.read())[0]:
        yield read[1]


@torch.inference_mode()
def plain_seconds(crops_a_frame):
    """A frame's share of DETR, and torch's HRNet on each crop and its mirror image."""
    files = [hub_file("facebook/detr-resnet-50", name, None) for name in HUB_FILES]
    detect = HubDetector(files[0].parent, 320, 0.9, Device())
    network = fuse(HrnetNetwork(Shape()).eval()).to(memory_format=torch.channels_last)
    crops = torch.randn(8, 3, 256, 192).contiguous(memory_format=torch.channels_last)
    detector_seconds = median_seconds(lambda: detect([np.zeros((256, 455, 3), np.uint8)]), 3)
    return detector_seconds / DETECT_EVERY + 2 * crops_a_frame * median_seconds(lambda: network(crops), 3) / len(crops)


def measure():
    cv2.setNumThreads(1)
    videos = sorted((DATA / "fight").rglob("*.mp4"))[::CLIP_STEP]
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        model = export_rtmpose(Path(folder, "rtmpose.onnx"))
        detector = rtmlib_tool("YOLOX", YOLOX, (416, 416), det_mode="multiclass", score_thr=0.3)
        estimator = rtmlib_tool("RTMPose", model, (192, 256))
        peers = {every: timed(rtmlib_loop, videos, detector, estimator, every) for every in (DETECT_EVERY, 1)}
        people = {"op": "people", "input": "frames", "detector": str(YOLOX), "detect_every": DETECT_EVERY}
        pose = {"op": "onnx_pose", "input": "frames", "boxes": "people", "weights": str(model)}
        stages = {"frames": FRAMES | {"fps": None}, "people": people}
        results = {
            precision: run_costs(stages | {"pose": pose | {"precision": precision}}, videos)
            for precision in ("float32", "bfloat16")
        }
    for precision, (seconds, rows) in results.items():
        frames = len(rows["people"])
        crops = int((rows["people"][..., 4] > 0).sum())
        plain = plain_seconds(crops / frames)
        yield f"{precision}: {1e3 * seconds / frames:.1f} ms a frame, with {crops / frames:.2f} people in it"
        yield f"  HRNet with DETR takes {1e3 * plain:.0f} ms: {plain * frames / seconds:.1f}x"
        for every, (peer_seconds, peer_crops) in peers.items():
            ratio = peer_seconds / peer_crops / (seconds / crops)
            yield f"  rtmlib, detecting every {every}, takes {1e3 * peer_seconds / frames:.1f} ms: {ratio:.2f}x a crop"
