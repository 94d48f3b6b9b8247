"""A folder with a config, in which calls and commands run."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import yaml

import reelmill
from reelmill.config import load_config
from reelmill.extraction.plan import make_plan
from reelmill.extraction.run import run_plan
from tests.videos import drifting, write_video

FRAMES = {"op": "decode", "store": False}
FLOW = {"op": "tvl1", "input": "frames"}
MOTION = {"op": "flow_histogram", "input": "flow", "window": 4, "stride": 4}
MOTION_STAGES = {"frames": FRAMES, "flow": FLOW, "motion": MOTION}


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
