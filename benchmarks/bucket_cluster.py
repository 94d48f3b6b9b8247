"""Two Ray nodes that share no folder take the fight set from a bucket to a bucket, and train from it.

Each node has its own network, its own /tmp and its own home, and sees neither the data nor the other's weights. It
reaches the server through a proxy on its loopback, which fails a tenth of the requests. The driver, the workers and the
server are killed at random. It needs root, iproute2 and SeaweedFS's `weed`, and a network of its own:

    unshare -n sh -c 'ip link set lo up && python -m benchmarks.bucket_cluster [KILLS]'
"""

import json
import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks import fight_set
from reelmill.utils.files import files_below, user_place
from tests.clusters import START_RAY
from tests.object_storage import Proxy, Server, aws_settings, new_bucket, upload_tree
from tests.processes import kill_tree
from tests.project import Project

NETWORK = "10.77.0"
HEAD = f"{NETWORK}.2:6379"
FAILING_SHARE = 0.1
PROXY = """
import sys, time
from tests.object_storage import Proxy
print(Proxy((sys.argv[1], int(sys.argv[2])), failing_share=float(sys.argv[3])).endpoint, flush=True)
time.sleep(1e6)
"""


def shell(*lines, prefix=()):
    subprocess.run([*prefix, "sh", "-ec", "\n".join(lines)], check=True)


class Node:
    def __init__(self, number, server, stack):
        self._stack = stack
        self.prefix = []
        self.environment = {"HOME": "/tmp/home", "TMPDIR": "/tmp", "REELMILL_CACHE": "/tmp/cache"}
        holder = self.start("unshare", "-nm", "sh", "-c", "echo ready; exec sleep 1d")
        holder.stdout.readline()
        self.prefix = ["nsenter", f"--target={holder.pid}", "--net", "--mount", f"--wdns={Path.cwd()}"]
        self.files = Path(f"/proc/{holder.pid}/root/tmp")
        address = f"{NETWORK}.{number}"
        shell(f"ip link add v{number} type veth peer eth0 netns {holder.pid}", f"ip link set v{number} master br0 up")
        shell(
            f"ip link set lo up; ip addr add {address}/24 dev eth0; ip link set eth0 up",
            f"ip route add default via {NETWORK}.1",
            *(f"mount -t tmpfs none {folder}" for folder in (fight_set.SOURCE, "/tmp")),
            "mkdir /tmp/home",
            prefix=self.prefix,
        )
        proxy = self.start(sys.executable, "-c", PROXY, *server.address, FAILING_SHARE)
        self.environment |= aws_settings(proxy.stdout.readline().strip())
        role = ["--head", "--port=6379"] if HEAD.startswith(address) else ["--address", HEAD]
        self.ray = self.start(START_RAY, *role, f"--node-ip-address={address}", "--num-cpus=1")
        assert any("Ray runtime started" in line for line in self.ray.stdout)

    def start(self, *command):
        environment = os.environ | self.environment | {"PYTHONUNBUFFERED": "1"}
        options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = psutil.Popen([*self.prefix, *map(str, command)], **options)
        self._stack.callback(kill_tree, process)
        return process

    def workers(self):
        found = []
        for process in self.ray.children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if process.name().startswith("ray::Actor") else []
        return found


def run_with_kills(start_driver, nodes, server, kills, count_streams):
    """Each kill waits for new streams, so that it falls amid the work. The last driver ends by itself."""
    chance = random.Random(0)
    tally = Counter()
    driver = start_driver()
    streams = 0
    while tally.total() < kills and driver.poll() != 0:
        assert driver.poll() is None, driver.stdout.read()
        time.sleep(chance.uniform(0.5, 1.5))
        if count_streams() == streams:
            continue
        victim = chance.choice(["driver", "server", "worker", "worker"])
        workers = [worker for node in nodes for worker in node.workers()]
        if driver.poll() is not None or (victim == "worker" and not workers):
            continue
        tally[victim] += 1
        if victim == "driver":
            kill_tree(driver)
            driver = start_driver()
        elif victim == "server":
            server.stop()
            server.start()
        else:
            with suppress(psutil.NoSuchProcess):
                chance.choice(workers).kill()
        streams = count_streams()
    print(f"kills: {dict(tally)}; the last driver: {driver.communicate()[0].split()[-9:]}")


def main(folder, stack, kills):
    assert list(psutil.net_if_addrs()) == ["lo"], "it must have a network of its own"
    shell("ip link add br0 type bridge", f"ip addr add {NETWORK}.1/24 dev br0", "ip link set br0 up")
    server = Server(folder / "server", f"{NETWORK}.1")
    stack.callback(server.stop)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ |= aws_settings(Proxy(server.address).endpoint) | {"REELMILL_CACHE": str(folder / "cache")}
    bucket = new_bucket()
    upload_tree(fight_set.SOURCE, bucket / "fight")
    local = fight_set.configure(Project(folder / "local"), fight_set.SOURCE)
    expected = local.json("run", "--train")["train"]["both"]

    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    head, _ = nodes = [Node(number, server, stack) for number in (2, 3)]
    remote = fight_set.configure(Project(folder / "remote"), bucket / "fight", bucket / "features")
    (head.files / "stages.yaml").write_bytes(remote.config.read_bytes())
    (head.files / "rgb.pt").write_bytes(Path(fight_set.STAGES["rgb"]["weights"]).read_bytes())

    def start(command="run"):
        options = ["-c", "/tmp/stages.yaml", "--set", "stages.rgb.weights=rgb.pt", "--address", HEAD, "--json"]
        return head.start(sys.executable, "-m", "reelmill", command, *options)

    def result_of(command):
        output = start(command).communicate()[0]
        return json.loads(output[output.index("{") :])

    run_with_kills(start, nodes, server, kills, lambda: len(files_below(bucket / "features/streams")))
    print(f"a second run: {result_of('run')}")
    found = result_of("train")["both"]
    print("{} of {} streams are equal".format(*fight_set.count_equal_streams(remote, local)))
    print(f"verify: {remote.json('verify')}")
    models = [(user_place(each["folder"]) / "model.safetensors").read_bytes() for each in (expected, found)]
    print(f"the trained model equals the local one bit for bit: {models[0] == models[1]}")


with tempfile.TemporaryDirectory() as temporary, ExitStack() as processes:
    main(Path(temporary), processes, int(sys.argv[1]) if sys.argv[1:] else 50)
