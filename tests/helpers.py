"""Small videos with known content, and a project to run them in."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
import yaml
from scipy.ndimage import gaussian_filter

import reelmill
from reelmill.config import load_config
from reelmill.planning import make_plan
from reelmill.running import run_plan

FRAMES = {"op": "decode", "store": False}
FLOW = {"op": "tvl1", "input": "frames"}
MOTION = {"op": "flow_histogram", "input": "flow", "window": 4, "stride": 4}
MOTION_STAGES = {"frames": FRAMES, "flow": FLOW, "motion": MOTION}
NUMBER_BITS = 16


def texture(height, width, seed=0, blur=2.0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(height, width)), blur, mode="wrap")
    return (128 + 45 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def drifting(count, step=(1, 0), height=40, width=48, seed=0):
    """(count, H, W, 3): a texture that moves by `step` = (x, y) pixels a frame."""
    grey = [np.roll(texture(height, width, seed), (i * step[1], i * step[0]), (0, 1)) for i in range(count)]
    return np.stack(grey)[..., None].repeat(3, axis=-1)


def numbered(count):
    """(count, 16, 128, 3): each frame spells its index in binary stripes."""
    bits = (np.arange(count)[:, None] >> np.arange(NUMBER_BITS)) & 1
    return np.tile((255 * bits.repeat(8, axis=1)).astype(np.uint8)[:, None, :, None], (1, 16, 1, 3))


def numbers_of(frames):
    return ((frames[:, 8, 4::8, 1] > 127) << np.arange(NUMBER_BITS)).sum(axis=1).tolist()


def write_video(path, frames, fps=25, codec="libx264rgb", ticks=None, options=None, title=None, prepare=None):
    """Lossless by default. `ticks` are the frames' times in periods of `fps`."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", metadata_encoding="latin-1") as container:
        if title:
            container.metadata["title"] = title
        is_lossless = codec == "libx264rgb"
        options = options or ({"crf": "0", "preset": "ultrafast"} if is_lossless else {})
        stream = container.add_stream(codec, Fraction(fps), options=options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "rgb24" if is_lossless else "yuv420p"
        if prepare:
            prepare(stream)
        for index, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame.pts, frame.time_base = index if ticks is None else ticks[index], 1 / Fraction(fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config = self.folder / "stages.yaml"
        self.environment = {}
        # What its commands are started with.
        self.prefix = []
        self.started = []

    def configure(self, stages=MOTION_STAGES, **settings):
        content = {"videos": "videos", "stages": stages, "run": {"device": "cpu", "threads": 1}, **settings}
        self.config.write_text(yaml.safe_dump(json.loads(json.dumps(content)), sort_keys=False))
        return self

    def add(self, name, frames=None, seed=0, **options):
        return write_video(
            self.folder / "videos" / name, drifting(9, seed=seed) if frames is None else frames, **options
        )

    def install(self, **operators):
        """Make `name="module:Class"` operators of this project's commands, as a third party's package would."""
        package = self.folder / "site" / "extras-1.dist-info"
        package.mkdir(parents=True)
        (package / "METADATA").write_text("Name: extras\nVersion: 1\n")
        lines = [f"{name} = {target}" for name, target in operators.items()]
        (package / "entry_points.txt").write_text("\n".join(["[reelmill.operators]", *lines]))
        paths = [package.parent, Path(__file__).parents[1], *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment["PYTHONPATH"] = os.pathsep.join(map(str, paths))

    def plan(self, *stages, **options):
        return make_plan(load_config(self.config), stages, **options)

    def run(self, *stages, **options):
        return run_plan(self.plan(*stages, **options), inline=True)

    def open(self):
        return reelmill.open(self.config)

    def python(self, *arguments, status=0):
        result = subprocess.run(
            [*self.prefix, sys.executable, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def command(self, *arguments, status=0):
        return self.python("-m", "reelmill", *arguments, status=status)

    def start(self, *arguments):
        """In the background, in a process group of its own."""
        command = [*self.prefix, sys.executable, "-m", "reelmill", *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        # Tests that run in the background inherit a shell's deafness to Ctrl-C.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.started.append(psutil.Popen(command, cwd=self.folder, env=os.environ | self.environment, **options))
        return self.started[-1]

    def files(self, pattern="*"):
        """Those in the store. Folders may vanish while they are listed."""
        paths = (Path(parent, name) for parent, _, names in os.walk(self.folder / "features") for name in names)
        return sorted(path for path in paths if path.match(pattern))

    def json(self, *arguments, status=0):
        return json.loads(self.command(*arguments, "--json", status=status).stdout)


def relative_error(found, expected):
    return np.linalg.norm(np.asarray(found) - np.asarray(expected)) / np.linalg.norm(expected)


def write_video_with_sound(path, frames, sound, sample_rate=44_100, delay_seconds=0):
    """A Matroska file at 25 fps, with mono `sound` in [-1, 1] on both of two channels."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 25, height=frames[0].shape[0], width=frames[0].shape[1])
        audio = container.add_stream("pcm_s16le", sample_rate, layout="stereo")
        for picture in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")))
        container.mux(video.encode())
        for start in range(0, len(sound), 4000):
            samples = (32767 * sound[start : start + 4000]).astype(np.int16).repeat(2)[None]
            frame = av.AudioFrame.from_ndarray(samples, "s16", "stereo")
            frame.sample_rate, frame.pts = sample_rate, start + round(delay_seconds * sample_rate)
            container.mux(audio.encode(frame))
    return path


def tone(hertz, seconds, sample_rate=44_100):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * sample_rate)) / sample_rate)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def living(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, processes))


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def stored_rows(features):
    """Everything that a reader can see, but for when and where it was computed."""
    return {
        (stage, name): (
            [getattr(stream, column).tobytes() for column in ("data", "start_seconds", "end_seconds", "padded")],
            stream.recipe,
            stream.provenance["source"],
        )
        for stage in features
        for name, stream in features[stage].items()
    }


def with_mount(*arguments):
    """A command's prefix under which, for that command alone, `mount ARGUMENTS` has been run."""
    prefix = ["unshare", "-rm", "sh", "-c", f'mount {shlex.join(map(str, arguments))} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no private mounts")
    return prefix
