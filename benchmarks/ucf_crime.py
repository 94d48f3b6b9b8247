"""UCF-Crime's frame AUC, with each test video at its true length: python -m benchmarks.ucf_crime [EXPERIMENT...]"""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.common import DATA, measured, reelmill_command

CONFIG = Path(__file__).with_suffix(".yaml")
ROWS = 32


def read_rows(name):
    return list(csv.DictReader((DATA / "ucf_crime" / name).read_text().splitlines()))


def anomalous_frames():
    """By test video, (frames,) bool."""
    truth = {row["video"]: np.zeros(int(row["frames"]), bool) for row in read_rows("frames.csv")}
    for row in read_rows("labels.csv"):
        if row["start"]:
            frames = truth[row["video"]]
            start, end = (round(float(row[side]) / ROWS * len(frames)) for side in ("start", "end"))
            frames[start:end] = True
    return truth


def frame_auc(truth, rows):
    scores = [rows[video][np.arange(len(frames)) * ROWS // len(frames), -1] for video, frames in truth.items()]
    return 100 * roc_auc_score(np.concatenate(list(truth.values())), np.concatenate(scores))


truth = anomalous_frames()
anomalous = {video: frames for video, frames in truth.items() if frames.any()}
subprocess.run(reelmill_command("run", "-c", CONFIG), check=True)
for name in sys.argv[1:] or ("ucf_auto", "ucf_rpn", "ucf_mil"):
    cost, output = measured(reelmill_command("train", name, "-c", CONFIG, "--json"))
    result = json.loads(output)[name]
    by_seed = [np.load(path) for path in Path(result["folder"]).glob("rows-*.npz")]
    figures = []
    for title, videos in (("frame AUC", truth), ("within anomalous videos", anomalous)):
        aucs = [frame_auc(videos, rows) for rows in by_seed]
        figures.append(f"{title} {np.mean(aucs):.1f} ± {np.std(aucs):.1f}")
    print(f"{name}: {', '.join(figures)}, mAP {result['map_average']:.1f} ± {result['map_spread']:.1f}; {cost}")
