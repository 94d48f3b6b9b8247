"""Real nodes on loopback, started as the containers start them."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.processes import kill_tree, wait_until, with_mount
from tests.videos import drifting, numbered

START_RAY = Path(__file__).parents[3] / "docker/start-ray"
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


@pytest.fixture
def cluster(project):
    cluster = Cluster(project)
    yield cluster
    for node in reversed(cluster.nodes):
        kill_tree(node)
    shutil.rmtree(cluster.folder, ignore_errors=True)


def test_one_of_two_nodes_is_lost_and_no_video_is_blamed(project, cluster):
    cluster.add_node()
    doomed = cluster.add_node()
    for number in range(4):
        project.add(f"held{number}.mp4", numbered(100 + number))
    run = project.configure({"frames": {"op": "faulty"}}).start("run", "--address", cluster.address)
    wait_until(lambda: len(list(project.folder.glob("videos/*.holding"))) == 2)
    kill_tree(doomed)
    (project.folder / "videos/go").touch()
    stdout, stderr = run.communicate(timeout=180)
    assert "2 workers on 2 nodes" in stderr
    assert "no more work" in stderr or "has left" in stderr
    assert "4 computed, 0 cached, 0 failed" in stdout
    assert project.json("verify") == {"checked": 4, "damaged": {}}
    assert cluster.nodes[0].poll() is None


def test_a_node_that_crashes_on_everything_costs_no_video(project, cluster):
    cluster.add_node()
    cluster.add_node(prefix=["env", "IS_BAD_NODE=1"])
    for name, frames in (("slow", 100), ("a", 20), ("b", 21), ("c", 22)):
        project.add(f"{name}.mp4", numbered(frames))
    project.configure({"frames": {"op": "faulty"}})
    assert "4 computed, 0 cached, 0 failed" in cluster.run().stdout


def test_requests_and_work_suit_the_nodes(project, cluster):
    cluster.add_node()
    for number in range(12):
        project.add(f"{number}.mp4", drifting(3, seed=number))
    (project.folder / "network.pt").touch()
    light = {"op": "where", "input": "frames"}
    network = {"op": "where", "input": "light", "weights": "network.pt"}
    project.configure({"frames": {"op": "decode", "store": False}, "light": light, "network": network}, run={})
    assert "has 1 CPU and a GPU" in cluster.run("--set", "run.device=cuda", status=2).stderr
    assert "has 8 CPUs" in cluster.run("--set", "run.threads=8", status=2).stderr

    # Ray only counts GPUs, and this operator uses none.
    cluster.add_node("--num-gpus=1")
    assert "2 workers on 2 nodes, 1 on GPUs" in cluster.run().stderr
    script = "import reelmill; print(*(sum(s[0][0] for s in each.values()) for each in reelmill.open().values()))"
    light_on_gpu, network_on_gpu = map(float, project.python("-c", script).stdout.split())
    assert light_on_gpu < 12 == network_on_gpu


def test_a_node_that_cannot_see_the_files_is_named_before_any_work(project, cluster):
    project.add("a.mp4")
    (project.folder / "hidden").mkdir()
    shutil.copy(project.folder / "videos/a.mp4", project.folder / "hidden")
    prefix = with_mount("-t", "tmpfs", "none", project.folder / "hidden")
    cluster.add_node()
    cluster.add_node(prefix=prefix)
    project.configure()
    assert "cannot read" in cluster.run("--set", "videos=hidden", status=2).stderr
    assert "does not see the store" in cluster.run("--set", "store=hidden/features", status=2).stderr
    assert not project.files("*.h5")
    project.environment["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    assert "cannot be used" in cluster.run(status=2).stderr


def test_an_address_where_nothing_answers_is_an_error_at_once(project, cluster):
    project.add("a.mp4")
    project.configure()
    assert "No Ray cluster answers" in cluster.run(status=2).stderr
    assert "HOST:PORT" in project.command("run", "--address", "ray://head:10001", status=2).stderr
