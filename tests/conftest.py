import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.object_storage import Proxy, Server, aws_settings, new_bucket
from tests.processes import kill_tree
from tests.project import Project

# Tests are small, and idle threads that spin only slow them down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path):
    monkeypatch.setenv("REELMILL_OFFLINE", "1")
    monkeypatch.setenv("REELMILL_WEIGHTS", str(tmp_path / "named-weights"))


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch, tmp_path):
    """Dummy keys, and a loopback port at which nothing listens."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in aws_settings("http://127.0.0.1:9").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("REELMILL_CACHE", str(tmp_path / "object-cache"))


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's program `weed` is not on the PATH")
    server = Server(tmp_path_factory.mktemp("s3"))
    yield server
    server.stop()


@pytest.fixture
def proxy(s3_server, no_cloud, monkeypatch):
    with Proxy(s3_server.address) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        yield proxy
        proxy.shutdown()


@pytest.fixture
def bucket(proxy):
    return new_bucket()


def folder_from(variable, contents):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a folder of {contents}")
    return Path(os.environ[variable]).absolute()


@pytest.fixture(scope="session")
def data():
    return folder_from("REELMILL_TEST_DATA", "test data")


@pytest.fixture(scope="session")
def kinetics_weights():
    return folder_from("REELMILL_TEST_WEIGHTS", "I3D weights") / "rgb.pt"


@pytest.fixture(scope="session")
def hub():
    if not os.environ.get("REELMILL_TEST_HUB"):
        pytest.skip("REELMILL_TEST_HUB=1 allows downloads from the model hub")


@pytest.fixture(scope="session")
def seeded_weights(tmp_path_factory):
    """I3D checkpoints with random weights, by kind of input."""
    import torch

    from tests.references.eager_i3d import seeded_i3d

    paths = {kind: tmp_path_factory.mktemp("weights") / f"{kind}.pt" for kind in ("frames", "flow")}
    torch.save(seeded_i3d(3).state_dict(), paths["frames"])
    torch.save(seeded_i3d(2).state_dict(), paths["flow"])
    return {kind: str(path) for kind, path in paths.items()}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    yield project
    for process in project.started:
        kill_tree(process)
