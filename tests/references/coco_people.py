"""COCO's images as still videos, and the measures of boxes and keypoints against its annotations."""

import json

import numpy as np
from scipy.optimize import linear_sum_assignment

SIGMAS = np.repeat([0.026, 0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], [1] + [2] * 8)


def as_videos(source, folder):
    """Make a folder of frames for each. Return id -> the annotations of its people, crowds aside."""
    content = json.loads((source / "person_keypoints.json").read_text())
    people = {}
    for image in content["images"]:
        name = str(image["id"])
        (folder / name).mkdir(parents=True)
        for number in range(2):
            (folder / name / f"{number}.jpg").write_bytes(next(source.rglob(image["file_name"])).read_bytes())
        people[name] = [a for a in content["annotations"] if a["image_id"] == image["id"] and not a["iscrowd"]]
    return people


def overlap(person, box):
    left, top, width, height = person["bbox"]
    shared = max(0, min(left + width, box[2]) - max(left, box[0])) * max(
        0, min(top + height, box[3]) - max(top, box[1])
    )
    return shared / (width * height + (box[2] - box[0]) * (box[3] - box[1]) - shared)


def matches(people, boxes):
    """Index of a person -> slot, one to one, at an IoU of 0.5 or more."""
    overlaps = np.reshape([overlap(person, box) for person in people for box in boxes], (len(people), len(boxes)))
    pairs = zip(*linear_sum_assignment(overlaps * (overlaps >= 0.5), maximize=True), strict=True)
    return {int(index): int(slot) for index, slot in pairs if overlaps[index, slot] >= 0.5}


def keypoint_similarity(person, joints):
    """COCO's OKS."""
    truth = np.reshape(person["keypoints"], (17, 3))
    squares = ((joints[:, :2] - truth[:, :2]) ** 2).sum(axis=1)
    return np.exp(-squares / (2 * person["area"] * (2 * SIGMAS) ** 2))[truth[:, 2] > 0].mean()
