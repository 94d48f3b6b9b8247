import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from reelmill import UserError
from reelmill.extraction.shards import Shard


@pytest.fixture
def many(project):
    np.savez(project.folder / "a.npz", *np.arange(40.0)[:, None], copy=[0.0])
    return project.configure({"a": {"op": "arrays", "path": "a.npz"}})


def test_shards_cover_each_sample_once_whenever_they_start(many):
    results = [many.run(shard=Shard(number, 3)) for number in range(3)]
    assert sum(result.computed for result in results) == len(many.open()["a"]) == 41
    assert all(result.cached == 0 and result.computed > 5 for result in results)


def test_the_slurm_script_runs_side_by_side(many):
    script = Path(__file__).parents[3] / "docker/array.sbatch"
    slurm = {"SLURM_ARRAY_TASK_MIN": "1", "SLURM_ARRAY_TASK_COUNT": "2", "SLURM_CPUS_PER_TASK": "1"}
    slurm["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": many.folder, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    tasks = [
        subprocess.Popen(["bash", script], env=os.environ | slurm | {"SLURM_ARRAY_TASK_ID": n}, **options) for n in "12"
    ]
    assert all("1 worker with 1 thread" in task.communicate(timeout=120)[0] and not task.returncode for task in tasks)
    assert many.run().cached == 41


@pytest.mark.parametrize("text", ["4/4", "1", "-1/4", "0/0", "a/b"])
def test_a_wrong_shard_says_how_they_count(text):
    with pytest.raises(UserError, match="0/4 to 3/4"):
        Shard.parse(text)
