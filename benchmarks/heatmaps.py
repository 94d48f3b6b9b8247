"""Rendering heatmaps, against a NumPy loop over joints."""

import numpy as np

from benchmarks.common import timed
from reelmill.demo.figures import ACTIONS, joints_of
from reelmill.streams import StreamType
from reelmill.utils.skeletons import COCO_17
from reelmill_extractors.pose.heatmaps import Heatmaps
from tests.references.looped_heatmaps import looped_maps

FRAMES = 48
SIZE = 56
ROUNDS = 15


def measure():
    people = [[joints_of(ACTIONS[name](np.sin(t / 3), t / FRAMES)) for name in ("walk", "wave")] for t in range(FRAMES)]
    keypoints = np.concatenate([np.array(people) * 40 + (28, 48), np.full((FRAMES, 2, 17, 1), 0.9)], axis=3)
    for maps, limbs in (("joints", None), ("limbs", COCO_17)):
        operator = Heatmaps(maps=maps, compact=False, frame_size=[SIZE, SIZE])

        def render(operator=operator):
            return operator.renderer(keypoints, StreamType.of("pose"), {})(slice(None))

        assert np.allclose(render(), looped_maps(keypoints, SIZE, 0.6, limbs), atol=1e-5)
        rounds = [(timed(render)[0], timed(looped_maps, keypoints, SIZE, 0.6, limbs)[0]) for _ in range(ROUNDS)]
        seconds, peer_seconds = np.median(rounds, axis=0)
        yield f"{maps}: {1000 * seconds:.1f} ms, the loop {1000 * peer_seconds:.1f} ms: {peer_seconds / seconds:.1f}x"
