"""Who is at work in a store. Each run holds a folder, in which its unfinished files lie."""

import json
import os
import re
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil

from reelmill.errors import StorageError
from reelmill.storage.remote import is_remote
from reelmill.storage.scratch import process_table
from reelmill.store.layout import Store
from reelmill.utils.files import names_in, remove_tree

RUN_NAME = re.compile(r"run-[0-9a-f]{16}")
RENEW_SECONDS = 30
# A run of another user or machine counts as dead after this long. It is far more than clocks differ by.
EXPIRY_SECONDS = 3600


class Lease(NamedTuple):
    folder: Path
    is_alive: bool
    # The stages that it reads or writes.
    keys: list[str]
    started: float


@contextmanager
def leased(store: Store, keys: Iterable[str] = ()) -> Iterator[Store]:
    """The store with a temporary folder of its own, which is removed afterwards."""
    folder = store.runs / f"run-{secrets.token_hex(8)}"
    done = threading.Event()
    holder = {"table": process_table(), "pid": os.getpid(), "keys": list(keys), "started": time.time()}
    lease = folder / "lease.json"

    def renew() -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(OSError, StorageError):
                if is_remote(lease):
                    lease.write_text(json.dumps(holder))
                else:
                    os.utime(lease)

    try:
        with store.writing():
            folder.mkdir(parents=True)
            lease.write_text(json.dumps(holder))
        threading.Thread(target=renew, daemon=True).start()
        yield replace(store, temp_folder=folder)
    finally:
        done.set()
        remove_tree(folder)


def check_new_bucket(store: Store) -> None:
    """A first run would download every video to hash it, and only then find that it may not write."""
    if is_remote(store.root) and not store.manifests.is_dir():
        with leased(store):
            pass


def leases(store: Store) -> list[Lease]:
    found = []
    for folder in (store.runs / name for name in names_in(store.runs) if RUN_NAME.fullmatch(name)):
        with suppress(FileNotFoundError):
            found.append(_read(folder))
    return found


def remove_dead_runs(store: Store, scratch: Path | None) -> None:
    """A run's folder in `scratch` begins with the name of its own."""
    for lease in (lease for lease in leases(store) if not lease.is_alive):
        for folder in (*(scratch.glob(f"{lease.folder.name}-*") if scratch else ()), lease.folder):
            remove_tree(folder)


def _read(folder: Path) -> Lease:
    try:
        holder = json.loads((folder / "lease.json").read_bytes())
        renewed = (folder / "lease.json").stat().st_mtime
    except (OSError, ValueError):
        # It is starting or ending just now, or was killed then.
        holder = {"table": None, "keys": [], "started": 0}
        renewed = folder.stat().st_mtime
    if holder["table"] == process_table():
        is_alive = _is_running(holder["pid"], holder["started"])
    else:
        is_alive = time.time() - renewed < EXPIRY_SECONDS
    return Lease(folder, is_alive, holder["keys"], holder["started"])


def _is_running(pid: int, started: float) -> bool:
    """A process that began after the lease has only inherited the number."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < started + RENEW_SECONDS
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
