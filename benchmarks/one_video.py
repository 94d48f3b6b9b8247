"""A loaded two-stream model on a two-second clip, against its flow and its networks alone. On one core."""

import shutil
import tempfile
from statistics import median

import cv2
import numpy as np
import torch

import reelmill
from benchmarks.common import DATA, WEIGHTS, timed, two_stream_stages
from reelmill_extractors import load_i3d, tvl1_flow
from tests.project import Project

CLIPS_A_CLASS = 4
ROUNDS = 7


def measure():
    stages = two_stream_stages()
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        for label in ("fight", "noFight"):
            (project.folder / "videos" / label).mkdir(parents=True)
            *known, new = sorted((DATA / "fight" / label).iterdir())[: CLIPS_A_CLASS + 1]
            for path in known:
                shutil.copy(path, project.folder / "videos" / label)
        project.configure(stages, experiments={"it": {"inputs": ["frames_i3d", "flow_i3d"]}}).run()
        calls = reelmill.Project(project.config)
        calls.train(inline=True)
        command_seconds, _ = timed(project.command, "predict", "it", new.absolute())
        model = calls.load("it")
        streams = reelmill.extract(new, stages=stages, set={"stages.frames.store": True})
        grey = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in streams["frames"].data])
        networks = {name: load_i3d(WEIGHTS[kind]) for name, kind in (("frames_i3d", "frames"), ("flow_i3d", "flow"))}

        @torch.inference_mode()
        def bare():
            tvl1_flow(grey, threads=1)
            for name, network in networks.items():
                for _ in range(len(streams[name])):
                    network(torch.zeros(1, network.channels, 16, 224, 224))

        torch.set_num_threads(1)
        rounds = [(timed(model.predict, new)[0], timed(bare)[0]) for _ in range(ROUNDS)]
        seconds, bare_seconds = map(median, zip(*rounds, strict=True))
        yield f"{seconds:.2f} s, bare {bare_seconds:.2f} s: {seconds / bare_seconds:.2f} times their time"
        yield f"`reelmill predict` {command_seconds:.1f} s: {command_seconds / seconds:.1f}x"
