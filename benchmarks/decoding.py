"""How fast one worker hands H.264 frames to an operator that costs nothing, against a PyAV loop of equal frames."""

import tempfile
from fractions import Fraction
from pathlib import Path
from statistics import median

import av
import numpy as np

import reelmill
from benchmarks.common import DATA, timed
from reelmill_extractors.video.colour import SCALING
from tests.project import Project

ROUNDS = 5
FRAME_COUNT = 500
SIZES = ((1920, 1080), (640, 360))
CHECKSUM = """
import numpy as np
from reelmill.operators import Transform

class Checksum(Transform):
    version = 1
    takes = ("frames",)
    gives = "features"

    def setup(self, device, weights):
        return lambda windows: np.array([[row[::16].sum()] for row in windows.rows], float)
"""


def enlarge(source, path, width, height):
    """With x264's defaults."""
    with av.open(source) as container:
        frames = list(container.decode(video=0))
    with av.open(path, "w") as container:
        track = container.add_stream("libx264", 25, width=width, height=height)
        for number in range(FRAME_COUNT):
            frame = frames[number % len(frames)].reformat(width, height, interpolation="LANCZOS")
            frame.pts = number
            frame.time_base = Fraction(1, 25)
            frame.pict_type = 0
            container.mux(track.encode(frame))
        container.mux(track.encode())


def pyav_loop(path, converts=True):
    reformatter = av.video.reformatter.VideoReformatter()
    sums = []
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for frame in container.decode(video=0):
            if converts:
                picture = reformatter.reformat(frame, 455, 256, "rgb24", interpolation=SCALING, threads=1)
                sums.append(picture.to_ndarray()[::16].sum())
    return sums


def run(video, threads):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "checksum.py").write_text(CHECKSUM)
        stages = {"frames": {"op": "decode", "short_side": 256, "store": False}}
        stages["sums"] = {"op": "checksum", "input": "frames"}
        config = Project(folder).configure(stages, videos=str(video), run={"device": "cpu", "threads": threads}).config
        project = reelmill.Project(config, plugins=[Path(folder, "checksum.py")])
        seconds, _ = timed(project.run, inline=True)
        return seconds, project.open()["sums"][video.stem].data[:, 0]


def measure():
    for width, height in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            video = Path(folder, "video.mp4")
            enlarge(DATA / "clips/clean_and_jerk.mp4", video, width, height)
            rounds = [
                (timed(pyav_loop, video), timed(pyav_loop, video, False), run(video, 1), run(video, 2))
                for _ in range(ROUNDS)
            ]
        peer, bare, one, two = (FRAME_COUNT / median(s for s, _ in each) for each in zip(*rounds, strict=True))
        are_equal = all(np.array_equal(sums, rounds[0][0][1]) for _, sums in rounds[0][2:])
        yield f"{height}p: {one:.0f} frames a second, PyAV {peer:.0f}: {one / peer:.2f}x, the same frames: {are_equal}"
        yield f"  if scaling were free: {bare / peer:.2f}x; on two threads {two:.0f} a second: {two / one:.2f}x of one"
