"""Whether it matters that devices round TV-L1 differently: python -m benchmarks.mixed_flow

The flow of transposed frames, transposed back, stands in for another device's. It is the same sums in another order.
"""

import csv

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import DATA, WEIGHTS
from reelmill.streams import dequantise, quantise
from reelmill_extractors import load_i3d, tvl1_flow
from reelmill_extractors.backbones.i3d_input import network_views
from reelmill_extractors.video.decode import Decode

BOUND_PIXELS = 20


def two_flows(video):
    """Of the middle square of its first snippet."""
    frames = np.concatenate([rows.data for rows in Decode(fps=25, short_side=256).read(video, {})])[:17]
    top, left = ((side - 256) // 2 for side in frames.shape[1:3])
    squares = frames[:, top : top + 256, left : left + 256]
    frames = np.array([cv2.cvtColor(square, cv2.COLOR_RGB2GRAY) for square in squares])
    transposed = tvl1_flow(np.ascontiguousarray(frames.swapaxes(1, 2)), threads=1)
    return tvl1_flow(frames, threads=1)[:16], transposed.swapaxes(1, 2)[:16, ..., ::-1]


@torch.inference_mode()
def describe(flow):
    rows = list(dequantise(quantise(flow, BOUND_PIXELS), BOUND_PIXELS))
    return network(next(network_views(rows, "center", 224, "cpu")).permute(3, 0, 1, 2)[None])[0].numpy()


def predictions(trained_on, tested_on):
    found = np.empty_like(labels)
    for train, test in GroupKFold(5).split(labels, groups=[row["group"] for row in table]):
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01)).fit(trained_on[train], labels[train])
        found[test] = model.predict(tested_on[test])
    return found


torch.set_num_threads(1)
network = load_i3d(WEIGHTS["flow"])
table = list(csv.DictReader((DATA / "fight/labels.csv").read_text().splitlines()))
labels = np.array([row["label"] for row in table])
distances = []
features = []
for row in table:
    flows = two_flows(DATA / "fight" / row["video"])
    distances.append(np.linalg.norm(flows[0] - flows[1], axis=3).mean())
    features.append([describe(flow) for flow in flows])
own, other = np.swapaxes(features, 0, 1)
mixed = np.where(np.random.default_rng(0).random((len(own), 1)) < 0.5, own, other)
changes = 100 * np.linalg.norm(own - other, axis=1) / np.linalg.norm(own, axis=1)
print(f"flow: {np.mean(distances):.4f} px apart; features: {np.median(changes):.1f}%, and at most {changes.max():.1f}%")
usual = predictions(own, own)
for name, pair in {"one kind": (own, own), "mixed": (mixed, mixed), "tested on the other": (own, other)}.items():
    found = predictions(*pair)
    print(f"{name}: {100 * (found == labels).mean():.1f}% right; {(found != usual).sum()} of {len(found)} change")
