"""Real Ray nodes on one machine, started as the containers start them."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.processes import wait_until

START_RAY = Path(__file__).parents[1] / "docker/start-ray"
# The setting that keeps Ray on loopback also makes its command refuse a second node. This lifts only the refusal.
RAY_COMMAND = f"""#!{sys.executable}
from types import SimpleNamespace
from ray.scripts import scripts
scripts.ray_constants = SimpleNamespace(**vars(scripts.ray_constants) | {{"ENABLE_RAY_CLUSTER": True}})
scripts.main()
"""


class Cluster:
    def __init__(self, project):
        self.project = project
        self.nodes = []
        self.folder = tempfile.mkdtemp(prefix="rm", dir="/tmp")
        with socket.create_server(("127.0.0.1", 0)) as server:
            self.port = server.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        (project.folder / "ray").write_text(RAY_COMMAND)
        (project.folder / "ray").chmod(0o700)
        project.install(faulty="tests.faulty_operators:FaultyDecode", where="tests.faulty_operators:Whereabouts")
        project.environment |= {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": self.folder,
            "TMPDIR": self.folder,
            # Notice a lost node sooner.
            "RAY_health_check_period_ms": "500",
            "PATH": f"{project.folder}{os.pathsep}{os.environ['PATH']}",
        }

    def add_node(self, *options, prefix=()):
        role = ["--address", self.address] if self.nodes else ["--head", "--port", str(self.port)]
        ports = [f"--{name}-port=0" for name in ("min-worker", "max-worker", "dashboard-agent-listen")]
        log = Path(self.folder, f"{len(self.nodes)}.log")
        with log.open("w") as file:
            command = [*prefix, START_RAY, *role, "--num-cpus=1", "--num-gpus=0", *ports, *options]
            environment = os.environ | self.project.environment | {"PYTHONUNBUFFERED": "1"}
            self.nodes.append(psutil.Popen(command, env=environment, stdout=file, stderr=subprocess.STDOUT))
        wait_until(lambda: "Ray runtime started" in log.read_text() or self.nodes[-1].poll() is not None)
        assert self.nodes[-1].poll() is None, log.read_text()
        return self.nodes[-1]

    def run(self, *arguments, status=0):
        return self.project.command("run", "--address", self.address, *arguments, status=status)
