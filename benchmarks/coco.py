"""Detection and pose with real weights, through a whole run, against COCO's annotations."""

import tempfile

import numpy as np

from benchmarks.common import DATA, SMALL_POSE_MODEL, YOLOX
from tests.project import Project
from tests.references.coco_people import as_videos, keypoint_similarity, matches

MEDIUM_AREA = 32**2
LARGE_AREA = 96**2


def measure():
    pose = {"op": "onnx_pose", "input": "frames", "boxes": "people", "weights": str(SMALL_POSE_MODEL)}
    stages = {
        "frames": {"op": "decode", "fps": 1, "store": False},
        "people": {"op": "people", "input": "frames", "detector": str(YOLOX), "max_people": 30},
        "default": pose,
        "flip_test": pose | {"flip_test": True},
        "not following joints": pose | {"follow_joints": False},
    }
    stages = {name.replace(" ", "_"): stage for name, stage in stages.items()}
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder).configure(stages)
        truth = as_videos(DATA / "coco_keypoints", project.folder / "videos")
        project.run()
        rows = {name: {key: stream[0] for key, stream in streams.items()} for name, streams in project.open().items()}
    slots = {key: matches(people, rows["people"][key]) for key, people in truth.items()}
    everyone = [(key, slots[key].get(index), each) for key in truth for index, each in enumerate(truth[key])]
    medium = [slot is not None for _, slot, person in everyone if person["area"] >= MEDIUM_AREA]
    spare = sum(int((boxes[:, 4] > 0).sum()) - len(slots[key]) for key, boxes in rows["people"].items())
    yield f"YOLOX-nano finds {sum(medium)} of {len(medium)} people of 32x32 px or more; {spare} boxes match nobody"
    large = [each for each in everyone if each[2]["area"] >= LARGE_AREA and each[2]["num_keypoints"]]
    for name in list(stages)[2:]:
        found = [keypoint_similarity(person, rows[name][key][slot]) for key, slot, person in large if slot is not None]
        yield (
            f"{name}: mean OKS {sum(found) / len(large):.3f} over {len(large)} large people, with the missed as 0; "
            f"{np.mean(found):.3f} over the {len(found)} that were found"
        )
