import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
