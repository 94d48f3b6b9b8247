"""A two-stream run on two cores, start-up included: against a plain process pool, and against one core."""

import multiprocessing
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.common import DATA, WEIGHTS, reelmill_command, timed, two_stream_stages
from benchmarks.flow import opencv_flow
from reelmill_extractors import load_i3d, tvl1_flow
from reelmill_extractors.video.decode import Decode
from tests.comparing import relative_error
from tests.project import Project
from tests.references.eager_i3d import load_eager_i3d
from tests.references.flow_data import clip_frames

CLIPS = 30
CORES = 2

eager_network = cache(load_eager_i3d)


def pool(workers=CORES):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=one_thread)


def one_thread():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    cv2.setNumThreads(1)
    torch.set_num_threads(1)


@torch.inference_mode()
def ordinary_extraction(path):
    """It shares our decoder, stores nothing, and solves only the flow that its snippets use."""
    frames = np.concatenate([rows.data for rows in Decode(fps=25, short_side=256).read(path, {})])
    used = len(frames) // 16 * 16
    flow = opencv_flow(np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames[: used + 1]]))
    top, left = ((side - 224) // 2 for side in frames.shape[1:3])
    features = {}
    for kind, values in (
        ("frames", frames / 127.5 - 1),
        ("flow", np.concatenate([flow, flow[-1:]]).clip(-20, 20) / 20),
    ):
        crops = torch.tensor(values[:used, top : top + 224, left : left + 224], dtype=torch.float32).permute(3, 0, 1, 2)
        features[kind] = torch.cat(
            [eager_network(WEIGHTS[kind])(clip[None].contiguous()) for clip in crops.split(16, 1)]
        )
    return features


def ordinary_run(paths):
    """Seconds, and the features. Processor time over the cores flatters the pool, since it hides any idle tail."""
    before = os.times()
    with pool() as workers:
        features = list(workers.map(ordinary_extraction, paths))
    return (sum(os.times()[2:4]) - sum(before[2:4])) / CORES, features


def kernels_alone(_):
    """Seconds for a fixed mix of flow and I3D, with no start-up and no Ray."""
    grey = clip_frames(DATA, 17)["cricket"]
    network = load_i3d(WEIGHTS["frames"])
    clip = torch.rand(1, 3, 16, 224, 224)
    return np.median([timed(lambda: (tvl1_flow(grey), network(clip), network(clip)))[0] for _ in range(5)])


def measure():
    # The smallest files move least. They give the lowest ratio, and spare OpenCV an hour.
    paths = sorted((DATA / "fight").rglob("*.mp4"), key=lambda path: -path.stat().st_size)[-CLIPS:]
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        seconds = {}
        for cores in (1, CORES):
            project.configure(two_stream_stages(), videos=[str(p.absolute()) for p in paths], store=f"on_{cores}")
            command = reelmill_command("run", cores=cores)
            seconds[cores], _ = timed(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        with pool(1) as one, pool() as two:
            ceiling = (
                CORES * one.submit(kernels_alone, 0).result() / np.mean(list(two.map(kernels_alone, range(CORES))))
            )
        yield (
            f"two workers {seconds[CORES]:.0f} s, one on one core {seconds[1]:.0f} s: "
            f"{seconds[1] / seconds[CORES]:.2f}x (the bare kernels scale {ceiling:.2f}x)"
        )
        peer_seconds, expected = ordinary_run(paths)
        features = project.open()
        errors = {
            kind: max(
                relative_error(features[f"{kind}_i3d"][Path(path).stem].data, each[kind])
                for path, each in zip(paths, expected, strict=True)
            )
            for kind in WEIGHTS
        }
        yield (
            f"{len(paths)} clips in {seconds[CORES]:.0f} s, the pool {peer_seconds:.0f} s: "
            f"{peer_seconds / seconds[CORES]:.1f}x; "
            f"features differ by at most {errors['frames']:.1e} (RGB) and {errors['flow']:.1e} (flow)"
        )
