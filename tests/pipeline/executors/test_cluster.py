"""Real nodes on loopback, started as the containers start them."""

import json
import os
import secrets
import shutil
import zipfile

import pytest

from reelmill.utils.files import user_place
from tests.clusters import Cluster
from tests.object_storage import upload_tree
from tests.processes import kill_tree, wait_until, with_mount
from tests.project import MOTION_STAGES
from tests.videos import drifting, numbered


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

    # This operator uses no GPU, so a node need only say that it has one.
    pretence = "from reelmill.executors import node_check as it; it.visible_gpus = lambda: it.Gpus(1)"
    (project.folder / "site/sitecustomize.py").write_text(
        f"import sys\nif 'default_worker' in str(sys.orig_argv): exec({pretence!r})"
    )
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


def test_a_node_gets_no_more_workers_than_its_affinity_and_its_real_gpus_allow(project, cluster):
    cluster.add_node("--num-cpus=8", "--num-gpus=2", prefix=["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    project.add("a.mp4")
    project.configure(run={})
    assert "has no GPU that torch can use" in cluster.run("--set", "run.device=cuda", status=2).stderr
    assert "1 worker on 1 node, 0 on GPUs" in cluster.run().stderr


def test_nodes_that_see_no_file_of_the_driver_extract_and_train_through_a_bucket(project, cluster, bucket):
    own = project.folder / "own"
    own.mkdir()
    with zipfile.ZipFile(own / "more.zip", "w") as archive:
        for number in range(10):
            way, step = (("left", (-2, 0)), ("up", (0, -2)))[number % 2]
            path = project.add(f"{way}/{number}.mp4", drifting(9, step, seed=number))
            if number >= 6:
                archive.write(path, f"{way}/{number}.mp4")
                path.unlink()
    shutil.move(own / "more.zip", project.folder / "videos")
    upload_tree(project.folder / "videos", bucket / "videos")
    (own / "network.pt").write_text("weights")
    for _ in range(2):
        cluster.add_node(prefix=with_mount("-t", "tmpfs", "none", own))
    stages = MOTION_STAGES | {"where": {"op": "where", "input": "frames", "weights": "own/network.pt"}}
    experiments = {"it": {"inputs": ["motion"], "encoder": "tcn", "epochs": 3, "folds": 2, "seeds": 2}}
    project.configure(stages, experiments=experiments)
    expected = project.json("run", "--inline", "--train")["train"]["it"]
    project.configure(stages, experiments=experiments, videos=f"{bucket}/videos", store=f"{bucket}/features")
    result = cluster.run("--train", "--json")
    found = json.loads(result.stdout)
    assert "models on the cluster: 2 workers on 2 nodes" in result.stderr
    assert (found["computed"], found["failed"]) == (10, {})
    weights = [user_place(each["folder"]) / "model.safetensors" for each in (expected, found["train"]["it"])]
    assert weights[0].read_bytes() == weights[1].read_bytes()
    assert "0 computed, 10 cached" in cluster.run().stdout

    (bucket / "crashing/segfault.mp4").upload(project.add("x.mp4", numbered(30)))
    project.configure({"frames": {"op": "faulty"}}, videos=f"{bucket}/crashing", store=f"{bucket}/features")
    assert "its worker crashed" in cluster.run(status=1).stdout
