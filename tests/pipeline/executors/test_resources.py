import pytest

from reelmill.config.schema import RunSettings
from reelmill.executors import resources

GIB = 1024**3


@pytest.mark.parametrize(
    ("cpus", "gibibytes", "gpus", "settings", "jobs", "workers", "threads"),
    [
        (16, 64, 0, {}, 100, 16, 1),
        (16, 8, 0, {}, 100, 4, 4),
        (16, 1, 0, {}, 100, 1, 16),
        (16, 64, 0, {}, 2, 2, 8),
        (16, 64, 2, {}, 100, 8, 2),
        (6, 64, 4, {}, 100, 4, 1),
        (2, 64, 4, {}, 100, 2, 1),
        (16, 64, 0, {"threads": 4}, 100, 4, 4),
        (2, 64, 0, {"workers": 3}, 100, 3, 1),
    ],
)
def test_workers_and_threads_fit_the_machine(cpus, gibibytes, gpus, settings, jobs, workers, threads):
    allocation = resources.share_out(RunSettings(**settings), jobs, cpus, gpus, gibibytes * GIB)
    assert (allocation.workers, allocation.device.threads, allocation.device.is_gpu) == (workers, threads, gpus > 0)


def test_slurm_and_a_parent_cgroup_set_the_limits(monkeypatch, tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/memory.max").write_text("3000000\n")
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert (resources.usable_cpus(), resources.usable_memory_bytes()) == (1, 3_000_000)
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "2")
    assert resources.usable_memory_bytes() == 2 * 1024**2
