"""An embedded Ray that stays on loopback and admits only this process.

Ray's defaults ask three cloud metadata addresses and listen on a routable one, even with usage
statistics and the dashboard off. These settings lean on its internals, so its version is bounded.
"""

import io
import logging
import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from reelmill.errors import MachineError, UserError, first_line
from reelmill.executors.signals import guarding_signals

# Unix socket paths hold 107 bytes, and Ray adds about 80 to its folder's.
MAX_TEMP_FOLDER_LENGTH = 14
# Ray's minimum. Only small job descriptions pass through it.
OBJECT_STORE_BYTES = 80 * 1024**2

QUIET_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    # Under `uv run`, Ray would upload the working folder, videos and all.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # It prints a native stack trace on SIGTERM.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}

# Ray reads its token once in a process.
_TOKEN = secrets.token_hex(32)
_ray_was_imported_here = False


@contextmanager
def environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ.update({name: value})


@contextmanager
def _explaining_a_failed_start() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A timeout is a plain `Exception`.
        raise MachineError(
            f"Ray did not start ({first_line(error):.200}). It allows its processes 30 s, which a busy machine or a "
            "slow file system can exceed. Run again, or add --inline to work without Ray."
        ) from None


@contextmanager
def private_ray(cpus: int, gpus: int) -> Iterator[ModuleType]:
    """Start Ray, and stop it with all its processes. Its workers start with a temporary HOME, and must reset it."""
    global _ray_was_imported_here
    if "ray" in sys.modules and not _ray_was_imported_here:
        raise UserError("Ray is already imported, so it can no longer be kept off the network. Run inline instead.")
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= MAX_TEMP_FOLDER_LENGTH else "/tmp"
    folder = tempfile.mkdtemp(prefix="rm", dir=parent)
    cleanup = [sys.executable, "-P", str(Path(__file__).with_name("ray_cleanup.py")), folder]
    with subprocess.Popen(cleanup, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True):
        token_path = Path(folder, "token")
        token_path.touch(mode=0o600)
        token_path.write_text(_TOKEN)
        # Ray skips its metadata requests when HOME holds this file.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        settings = QUIET_SETTINGS | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": folder,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(token_path),
            "RAY_worker_niceness": "0",
            # Lets a `pip install --user` be found under the other HOME.
            "PYTHONUSERBASE": site.getuserbase(),
        }
        # Ray reports dead workers on stdout, which belongs to our results.
        with environment(settings), redirect_stdout(io.StringIO()):
            _ray_was_imported_here = True
            with guarding_signals():
                import ray

            try:
                with environment({"HOME": folder}), guarding_signals(), _explaining_a_failed_start():
                    ray.init(
                        address="local",
                        include_dashboard=False,
                        num_cpus=cpus,
                        num_gpus=gpus,
                        object_store_memory=OBJECT_STORE_BYTES,
                        # A container's /dev/shm may be smaller than even that.
                        _plasma_directory=folder,
                        log_to_driver=False,
                        logging_level=logging.ERROR,
                    )
                yield ray
            finally:
                with guarding_signals():
                    ray.shutdown()
