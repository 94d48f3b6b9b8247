"""Every export, `view`, `predict` and `train`, from the command line and from Python, on a small and a large project.

python -m benchmarks.commands keeps the projects' features, so only its first run extracts them. The peer of every
command is a program that reads the streams which it needs, and does nothing with them.
"""

import csv
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import reelmill
from benchmarks.common import DATA, FRAMES, SMALL_POSE_MODEL, WEIGHTS, YOLOX, timed
from reelmill_extractors.video.decode import Decode
from tests.project import Project

FOLDER = DATA.parent / "features/commands"
# Videos, and the clips of two seconds that are joined in each.
SIZES = {"small": (12, 1), "large": (24, 8)}
STAGES = {
    "frames": FRAMES,
    "flow": {"op": "tvl1", "input": "frames", "preset": "fast"},
    "motion": {"op": "flow_histogram", "input": "flow"},
    "steps": {"op": "flow_histogram", "input": "flow", "window": 21, "stride": 1, "edges": "center"},
    "rgb": {"op": "i3d", "input": "frames", "weights": str(WEIGHTS["frames"].absolute())},
    "people": {"op": "people", "input": "frames", "detector": str(YOLOX), "detect_every": 5},
    "pose": {"op": "onnx_pose", "input": "frames", "boxes": "people", "weights": str(SMALL_POSE_MODEL)},
    "maps": {"op": "heatmaps", "input": "pose", "size": 32},
}
EXPERIMENTS = {
    "sort": {"inputs": ["rgb", "motion"], "labels": "classes.csv"},
    "find": {"task": "localize", "inputs": ["rgb", "motion"], "supervision": "segments"},
}
EXPORTS = {
    **dict.fromkeys(("actionformer", "opentad", "wtalc", "cola"), ("rgb", "motion")),
    "mstcn": ("steps",),
    **dict.fromkeys(("npy", "hdf5"), ("rgb", "motion", "pose")),
    "pyskl": ("pose",),
    "denseflow": ("flow",),
}
READING = """
import sys, reelmill
features = reelmill.open()
for name in sys.argv[2:]:
    for sample in sys.argv[1].split() or features[name]:
        features[name][sample].data
"""


def build(project, videos, clips_a_video):
    random = np.random.default_rng(0)
    clips = list(csv.DictReader((DATA / "fight/labels.csv").read_text().splitlines()))
    segments = ["video,label,start,end,split"]
    classes = ["video,label,split"]
    for number in range(videos):
        label = ("fight", "noFight")[number % 2]
        chosen = random.choice(
            [each for each in clips if (each["label"] == "fight") == (label == "fight")], clips_a_video
        )
        blocks = [
            rows for each in chosen for rows in Decode(fps=25, size=[456, 256]).read(DATA / "fight" / each["video"], {})
        ]
        project.add(f"{number}.mp4", np.concatenate([rows.data for rows in blocks]), codec="libx264")
        split = "test" if number % 6 < 2 else "train"
        segments.append(f"{number},{label},0.4,1.4,{split}")
        classes.append(f"{number},{label},{split}")
    (project.folder / "classes.csv").write_text("\n".join(classes))
    (project.folder / "segments.csv").write_text("\n".join(segments))


def tasks(project, folder):
    """By name: the command's words, the same from Python, the sample that it reads if only one, and its stages."""
    api = reelmill.Project(project.config)
    for name in EXPERIMENTS:
        yield f"train {name}", ["train", name], partial(api.train, name), "", ("rgb", "motion")
    video = project.folder / "videos/1.mp4"
    for name in EXPERIMENTS:
        yield f"predict {name}", ["predict", name, video], partial(api.predict, name, video), "1", ("rgb", "motion")
    yield "view", ["view", "1"], partial(api.view, "1"), "1", list(STAGES)[1:]
    for name, stages in EXPORTS.items():
        labels = {"labels": "classes.csv"} if name in ("pyskl", "denseflow") else {}
        words = ["export", name, folder / name, *(f"--stage={stage}" for stage in stages)]
        words += [f"--set={key}={value}" for key, value in labels.items()]
        call = partial(reelmill.Project(project.config, labels).export, name, folder / name, *stages)
        yield f"export {name}", words, call, "", stages


def measure(size, wanted):
    project = Project(FOLDER / size)
    if not (project.folder / "segments.csv").exists():
        build(project, *SIZES[size])
    project.configure(STAGES, labels="segments.csv", experiments=EXPERIMENTS, run={"device": "cpu"}).command("run")
    models = project.folder / "features/models"
    with tempfile.TemporaryDirectory() as folder:
        for name, words, call, sample, stages in tasks(project, Path(folder)):
            if wanted and words[0] not in wanted:
                continue
            seconds = []
            for way in (partial(project.command, *words), call):
                shutil.rmtree(folder, ignore_errors=True)
                # Or `train` would find its fits done.
                if words[0] == "train":
                    for done in [*models.glob("fits"), *models.glob(f"{words[1]}-*")]:
                        shutil.rmtree(done)
                seconds.append(timed(way)[0])
            command = [sys.executable, "-c", READING, sample, *stages]
            peer_seconds, _ = timed(subprocess.run, command, cwd=project.folder, check=True)
            ratio = seconds[0] / peer_seconds
            print(f"{size} {name:20} {seconds[0]:5.1f} s, {ratio:4.1f} times reading; from Python {seconds[1]:5.2f} s")


for size in SIZES:
    measure(size, sys.argv[1:])
