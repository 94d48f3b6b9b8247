"""The late rules on UTD-MHAD's skeletons, with noise in place of the inertial readings: python -m benchmarks.noise"""

import tempfile

import numpy as np

from benchmarks.common import DATA
from reelmill.config.methods import LATE
from tests.project import Project

with tempfile.TemporaryDirectory() as folder:
    project = Project(folder)
    random = np.random.default_rng(0)
    utd = (DATA / "utd_mhad").absolute()
    noise = {path.stem: random.normal(size=np.load(path).shape) for path in sorted((utd / "inertial").iterdir())}
    np.savez(project.folder / "noise.npz", **noise)
    stages = {
        "skeleton": {"op": "arrays", "path": str(utd / "skeleton"), "rate": 30},
        "noise": {"op": "arrays", "path": "noise.npz", "rate": 50},
    }
    experiment = {"inputs": list(stages), "fusion": list(LATE), "seeds": 3}
    # The shared store holds the skeletons' models, if utd_mhad.yaml has been trained.
    store = str(DATA.parent.absolute() / "features")
    project.configure(stages, labels=str(utd / "labels.csv"), store=store, experiments={"noisy": experiment})
    print(project.command("run", "--train").stdout)
