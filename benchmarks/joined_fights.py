"""Localisation from raw video, against random proposals: python -m benchmarks.joined_fights

Clips of one split are joined into longer videos. Half of the videos hold a fight or two, and the rest none.
"""

import csv
import subprocess

import numpy as np

from benchmarks.common import DATA, reelmill_command, two_stream_stages
from reelmill.config.schema import Protocol
from reelmill.evaluation.mean_ap import evaluate
from reelmill.evaluation.segments import Segment
from reelmill.labels import read_entries
from reelmill_extractors.video.decode import Decode
from tests.project import Project

FPS = 25
SIZE = [256, 224]
CLIPS_A_VIDEO = 5
VIDEOS = {"train": 48, "test": 24}
FOLDER = DATA.parent / "features/joined_fights"
STAGES = two_stream_stages(short_side=224) | {
    "flow": {"op": "tvl1", "input": "frames", "preset": "fast", "store": False}
}


def join_clips(project, random):
    clips = {}
    rows = ["video,label,start,end,split"]
    for row in csv.DictReader((DATA / "fight/labels.csv").read_text().splitlines()):
        frames = np.concatenate(
            [each.data for each in Decode(fps=FPS, size=SIZE).read(DATA / "fight" / row["video"], {})]
        )
        clips.setdefault((row["split"], row["label"] == "fight"), []).append(frames)
    for split, count in VIDEOS.items():
        for number in range(count):
            first = random.integers(CLIPS_A_VIDEO)
            fights = [first, first + 2][: (0, 1, 0, 2)[number % 4]]
            pools = [clips[split, place in fights] for place in range(CLIPS_A_VIDEO)]
            parts = [pool[random.integers(len(pool))] for pool in pools]
            project.add(
                f"{split}{number}.mp4",
                np.concatenate(parts),
                fps=FPS,
                codec="libx264",
                options={"crf": "18", "preset": "veryfast"},
            )
            edges = np.cumsum([0, *map(len, parts)]) / FPS
            spans = [f"fight,{edges[place]},{edges[place + 1]}" for place in fights if place < CLIPS_A_VIDEO]
            rows += [f"{split}{number},{span},{split}" for span in spans or [",,"]]
    (project.folder / "labels.csv").write_text("\n".join(rows))


project = Project(FOLDER)
random = np.random.default_rng(0)
if not (FOLDER / "labels.csv").exists():
    join_clips(project, random)
common = {"task": "localize", "inputs": ["frames_i3d", "flow_i3d"], "seeds": 3}
experiments = {model: common | {"model": model} for model in ("auto", "rpn", "mil")}
experiments |= {labels: common | {"supervision": labels} for labels in ("points", "segments")}
project.configure(STAGES, labels="labels.csv", experiments=experiments)
for command in ("run", "train", "predict segments videos/test1.mp4"):
    subprocess.run(reelmill_command(*command.split()), cwd=FOLDER, check=True)
random = np.random.default_rng(1)

truth = [entry for entry in read_entries(["labels.csv"], project.folder, (), True) if entry.split == "test"]
print("test1 has fights at", [entry.segment for entry in truth if entry.video == "test1"])
# As long as a clip, like the true ones.
draws = [
    [
        Segment(f"test{n}", "fight", start, start + 2, random.random())
        for n in range(VIDEOS["test"])
        for start in random.uniform(0, 8.5, 20)
    ]
    for _ in range(20)
]
print(f"random proposals: {np.mean([evaluate(draw, truth, Protocol())['map_average'] for draw in draws]):.1f}")
