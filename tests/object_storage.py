"""A real S3 server on loopback, and a proxy that delays, fails and counts its requests."""

import json
import os
import random
import secrets
import shutil
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from reelmill.storage.s3 import S3Path
from reelmill.storage.s3_client import client
from reelmill.utils.ahead import in_threads
from tests.processes import kill_tree, wait_until

WRITER = "dummy-writer-key"
READER = "dummy-reader-key"
SECRET = "dummy-secret-for-both"
PORT_OPTIONS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def aws_settings(endpoint, key=WRITER):
    """With these, a client looks for nothing else: no profile, and no metadata address."""
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_ENDPOINT_URL": endpoint,
    }


def free_ports(number):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(number)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


class Server:
    """SeaweedFS, whose program `weed` must be on the PATH."""

    def __init__(self, folder, host="127.0.0.1"):
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._ports = dict(zip(PORT_OPTIONS, free_ports(len(PORT_OPTIONS)), strict=True))
        self.address = host, self._ports["s3.port"]
        self.endpoint = f"http://{host}:{self.address[1]}"
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
            for key, actions in ((WRITER, ["Admin", "Read", "List", "Write"]), (READER, ["Read", "List"]))
        ]
        (self._folder / "identities.json").write_text(json.dumps({"identities": identities}))
        self.start()

    def start(self):
        options = {"dir": ".", "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.ip.bind": self.address[0]}
        options |= {"master.telemetry": "false", "master.raftHashicorp": "true", "s3.port.iceberg": 0}
        options |= {"volume.max": 2000, "master.volumeSizeLimitMB": 200, "volume.minFreeSpace": "100MiB"}
        options |= {"s3.config": "identities.json", "s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
        command = [shutil.which("weed"), "server", "-s3", *(f"-{k}={v}" for k, v in (options | self._ports).items())]
        plain = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        with (self._folder / "log").open("a") as log:
            self._process = psutil.Popen(command, cwd=self._folder, env=plain, stdout=log, stderr=log)
        wait_until(self._answers)

    def stop(self):
        kill_tree(self._process)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()[-2000:]
        with suppress(OSError), socket.create_connection(self.address):
            return True


def new_bucket():
    name = f"lab-{secrets.token_hex(4)}"
    client().create_bucket(Bucket=name)
    return S3Path(f"s3://{name}")


def upload_tree(folder, place):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    list(in_threads(lambda path: (place / path.relative_to(folder)).upload(path), files, 8))


class Proxy(ThreadingHTTPServer):
    """It throttles, hangs up before or after passing a request on, or cuts the body short in either direction."""

    request_queue_size = 256
    FAULTS = ("throttle", "hang up", "cut request", "lose answer", "cut answer")

    def __init__(self, server_address, delay_seconds=0, failing_share=0, host="127.0.0.1"):
        super().__init__((host, 0), _Forwarder)
        self.behind = server_address
        self.delay_seconds = delay_seconds
        self.failing_share = failing_share
        self.faults = self.FAULTS
        self.random = random.Random(0)
        self.endpoint = f"http://{host}:{self.server_port}"
        # Each one's method and path.
        self.requests = []
        self.tally = Counter()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Killed clients are expected."""


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = proxy.random.choice(proxy.faults) if proxy.random.random() < proxy.failing_share else None
        proxy.requests.append((self.command, self.path))
        proxy.tally.update({"bytes up": len(body), "faults": bool(fault)})
        time.sleep(proxy.delay_seconds)
        self.close_connection = bool(fault)
        if fault == "throttle":
            self.answer(503, [("Content-Length", "0"), ("Connection", "close")], b"")
        if fault in ("throttle", "hang up"):
            return
        connection = HTTPConnection(*proxy.behind, timeout=60)
        try:
            connection.request(
                self.command, self.path, body[: len(body) // 2] if fault == "cut request" else body, self.headers
            )
            if fault != "cut request":
                answer = connection.getresponse()
                content = answer.read()
        except (OSError, HTTPException):
            fault = "hang up"
            self.close_connection = True
        finally:
            connection.close()
        if fault in (None, "cut answer"):
            proxy.tally["bytes down"] += len(content)
            headers = [pair for pair in answer.getheaders() if pair[0].lower() != "transfer-encoding"]
            headers += [] if answer.getheader("Content-Length") else [("Content-Length", str(len(content)))]
            self.answer(answer.status, headers, content[: len(content) // 2] if fault else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
