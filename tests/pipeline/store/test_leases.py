import json
import os
import subprocess
import sys
import time

import pytest

from reelmill.store import leases
from reelmill.store.layout import Store
from tests.processes import wait_until


def ended_process():
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        return process.pid


@pytest.mark.parametrize(
    ("changes", "age_seconds", "is_alive"),
    [
        (dict, 7200, True),
        (lambda: {"pid": ended_process()}, 0, False),
        (lambda: {"started": 1}, 0, False),
        (lambda: {"table": "another machine", "pid": ended_process()}, 600, True),
        (lambda: {"table": "another machine"}, 7200, False),
    ],
    ids=["suspended", "ended", "number reused", "elsewhere", "elsewhere and silent"],
)
def test_only_dead_runs_lose_their_files(tmp_path, changes, age_seconds, is_alive):
    with leases.leased(Store(tmp_path / "store")) as store:
        path = store.temp_folder / "lease.json"
        scratch = tmp_path / f"{store.temp_folder.name}-unpacked"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes()))
        os.utime(path, (0, time.time() - age_seconds))
        scratch.mkdir()
        leases.remove_dead_runs(store, tmp_path)
        assert store.temp_folder.exists() == scratch.exists() == is_alive


def test_a_lease_is_renewed_and_one_that_is_half_written_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.01)
    with leases.leased(Store(tmp_path), ["key"]) as store:
        os.utime(path := store.temp_folder / "lease.json", (0, 0))
        wait_until(lambda: path.stat().st_mtime > 0, seconds=10)
        assert [lease.keys for lease in leases.leases(store)] == [["key"]]
        path.write_text("{")
        assert [lease.is_alive for lease in leases.leases(store)] == [True]
    assert leases.leases(store) == []
