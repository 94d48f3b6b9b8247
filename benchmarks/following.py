"""What detecting in only some frames costs: joints on real video, against those with a detection in every frame."""

import tempfile

import numpy as np

from benchmarks.common import DATA, SMALL_POSE_MODEL, YOLOX
from tests.project import Project

EVERY = (1, 5, 10, 25)
# A joint counts as kept within this share of the box's longer side.
TOLERANCE = 0.05
CLIP_STEP = 12


def measure():
    stages = {"frames": {"op": "decode", "fps": 25, "short_side": 256, "store": False}}
    for every in EVERY:
        people = {"op": "people", "input": "frames", "detector": str(YOLOX), "max_people": 1, "detect_every": every}
        pose = {"op": "onnx_pose", "input": "frames", "boxes": f"people{every}", "weights": str(SMALL_POSE_MODEL)}
        stages |= {f"people{every}": people, f"on{every}": pose, f"off{every}": pose | {"follow_joints": False}}
    videos = sorted(path for path in (DATA / "jhmdb/videos").absolute().rglob("*.*"))[::CLIP_STEP]
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder).configure(stages, videos=list(map(str, videos)))
        seconds = project.run().costs.seconds
        rows = {name: np.concatenate([s.data for s in streams.values()]) for name, streams in project.open().items()}
    sides = (rows["people1"][..., 2:4] - rows["people1"][..., :2]).max(axis=2, keepdims=True)
    is_sure = rows["off1"][..., 2] > 0.5
    for every in EVERY:
        distances = [np.linalg.norm((rows[f"{each}{every}"] - rows["off1"])[..., :2], axis=3) for each in ("off", "on")]
        plain, followed = (100 * (each < TOLERANCE * sides)[is_sure].mean() for each in distances)
        cost = seconds[f"on{every}"] / seconds[f"off{every}"]
        yield f"every {every}: {plain:.1f}% of joints are kept, or {followed:.1f}% by following, at {cost:.2f}x"
