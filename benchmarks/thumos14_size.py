"""Time and memory at THUMOS14's size, through docs/examples/thumos14.yaml: python -m benchmarks.thumos14_size

The annotations are real. The features are synthetic: noise, with a weak signal of the class during each action.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, measured, reelmill_command

ROW_SECONDS = 0.64
WIDTH = 1024
# The length of a class's vector, against noise of spread 1 in each of the 1,024 features.
SIGNAL = 3.0


def write_features(folder):
    random = np.random.default_rng(0)
    videos = json.loads((DATA / "thumos14/th14_groundtruth.json").read_text())["database"]
    classes = sorted({each["label"] for video in videos.values() for each in video["annotations"]})
    for stream in ("rgb", "flow"):
        signals = dict(zip(classes, random.normal(0, SIGNAL / WIDTH**0.5, (len(classes), WIDTH)), strict=True))
        for name, video in videos.items():
            seconds = video.get("duration") or 1.1 * max(float(each["segment"][1]) for each in video["annotations"])
            rows = random.standard_normal((int(seconds / ROW_SECONDS), WIDTH), np.float32)
            for each in video["annotations"]:
                rows[slice(*(round(float(time) / ROW_SECONDS) for time in each["segment"]))] += signals[each["label"]]
            path = folder / ("test" if "test" in name else "train") / stream
            path.mkdir(parents=True, exist_ok=True)
            np.save(path / name, rows)


with tempfile.TemporaryDirectory() as folder:
    write_features(Path(folder, "data/features"))
    Path(folder, "data/annotations").symlink_to((DATA / "thumos14").resolve())
    shutil.copy(Path(__file__).parents[1] / "docs/examples/thumos14.yaml", Path(folder, "stages.yaml"))
    for command in ("run", "train segments", "train video"):
        cost, output = measured(reelmill_command(*command.split()), cwd=folder)
        print(f"{output}{command}: {cost}", flush=True)
