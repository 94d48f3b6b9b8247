import ipaddress
import os
import secrets
import subprocess
import sys
from contextlib import suppress

import psutil

from tests.processes import wait_until, with_mount
from tests.videos import numbered

# Every Python process of the run loads this. It stops a connection to another host before a packet is sent.
GUARD = """
import os, sys

def guard(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.sendto") else None
    address = arguments if event == "socket.getaddrinfo" else address
    if isinstance(address, tuple):
        with open(os.environ["CONNECTIONS"], "a") as log:
            print(address[0], file=log)
        if address[0] not in ("127.0.0.1", "::1", "localhost"):
            raise OSError("not loopback")

sys.addaudithook(guard)
with open(os.environ["CONNECTIONS"], "a") as log:
    print("localhost", file=log)
"""
STRANGER = (
    "import sys; from ray._raylet import GcsClient; GcsClient(address=sys.argv[1]).internal_kv_keys(b'', None, 5)"
)


def is_loopback(address):
    ip = ipaddress.ip_address(address.ip)
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


def test_the_default_run_stays_on_loopback_and_refuses_strangers(project):
    project.install(faulty="tests.faulty_operators:FaultyDecode")
    (project.folder / "site/sitecustomize.py").write_text(GUARD)
    project.environment["CONNECTIONS"] = str(project.folder / "connections")
    project.add("held.mp4", numbered(100))
    run = project.configure({"frames": {"op": "faulty"}}, run={}).start("run")
    sockets = set()
    gcs_ports = set()

    def look():
        for process in (run, *run.children(recursive=True)):
            with suppress(psutil.Error):
                sockets.update(own := process.net_connections("inet"))
                gcs_ports.update(s.laddr.port for s in own if s.status == "LISTEN" and process.name() == "gcs_server")
        return list(project.folder.glob("videos/*.holding"))

    wait_until(look)
    loopback = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_py_gcs_connect_timeout_s": "2"}
    for token in ({"RAY_AUTH_MODE": "disabled"}, {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}):
        command = [sys.executable, "-c", STRANGER, f"127.0.0.1:{min(gcs_ports)}"]
        stranger = subprocess.run(command, env=loopback | token, capture_output=True, text=True, timeout=120)
        assert stranger.returncode
        assert "Authentication" in stranger.stderr
    look()
    (project.folder / "videos/go").touch()
    assert "1 computed" in run.communicate(timeout=120)[0]

    assert sum(each.status == "LISTEN" for each in sockets) >= 3
    assert all(is_loopback(address) for each in sockets for address in (each.laddr, each.raddr) if address)
    hosts = (project.folder / "connections").read_text().split()
    assert len(hosts) >= 3
    assert set(hosts) <= {"127.0.0.1", "::1", "localhost"}


def test_a_small_shared_memory_and_a_long_temporary_folder(project, tmp_path):
    (long := tmp_path / ("long" * 40)).mkdir()
    project.prefix = with_mount("-t", "tmpfs", "-o", "size=1m", "none", "/dev/shm")
    project.environment = {"TMPDIR": str(long)}
    project.add("a.mp4")
    assert project.configure().json("run")["computed"] == 1


def test_a_notebook_can_run_again_after_an_interrupt_while_ray_starts(project):
    script = """
import signal, sys, reelmill

def interrupt(event, arguments):
    if event == "subprocess.Popen" and "/raylet/raylet" in str(arguments[0]) and not tried:
        tried.append(True)
        signal.raise_signal(signal.SIGINT)

tried = []
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
try:
    reelmill.Project().run()
except KeyboardInterrupt:
    import psutil
    print(psutil.Process().children(), reelmill.Project().run().computed)
"""
    project.add("a.mp4")
    assert project.configure().python("-c", script).stdout == "[] 1\n"
