"""Against a small model hub on loopback."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.hub_models import edit_config, save_tiny
from tests.project import FRAMES

COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        is_listing = self.path.startswith("/api/models/")
        _, name, _, _, *file = self.path.partition("?")[0].removeprefix("/api/models").strip("/").split("/")
        folder = self.server.folder / name
        if name == "gated":
            return self.answer(401, code="GatedRepo")
        if not folder.exists():
            return self.answer(404, code="RepoNotFound")
        if is_listing:
            siblings = [{"rfilename": path.name} for path in folder.iterdir()]
            return self.answer(200, json.dumps({"id": f"lab/{name}", "sha": COMMIT, "siblings": siblings}).encode())
        return self.answer(200, (folder / file[0]).read_bytes())

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def answer(self, status, body=b"", code=""):
        self.send_response(status)
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest(), "X-Error-Code": code}
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(project, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.folder = tmp_path / "hub"
        hub.requests = []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        project.environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_HUB_CACHE": str(tmp_path / "home/hub"),
            "NO_PROXY": "127.0.0.1",
        }
        project.add("a.mp4")
        yield hub
        hub.shutdown()


def run(project, model, status=0, store="features"):
    stages = {"frames": FRAMES, "it": {"op": "video_features", "input": "frames", "model": model}}
    return project.configure(stages, store=store).command("run", "--inline", status=status)


def test_shards_are_fetched_but_no_code_and_then_the_hub_is_never_asked_again(project, server):
    save_tiny(folder := server.folder / "tiny", "xclip", max_shard_size="30kB")
    (folder / "modeling_own.py").touch()
    (folder / "pytorch_model.bin").touch()
    assert "1 computed" in run(project, "lab/tiny").stdout
    asked = {path.rpartition("/")[2] for path in server.requests}
    assert {path.name for path in folder.iterdir()} - asked == {"modeling_own.py", "pytorch_model.bin"}
    server.requests.clear()
    assert "1 computed" in run(project, "lab/tiny", store="another").stdout
    assert not server.requests


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("lab/unknown", 'has no model "lab/unknown". Check the name'),
        ("lab/gated", "lab/gated is gated. Accept its terms"),
        ("lab/text", 'of the type "bert", which is no image or video model'),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_message_and_no_weights_are_fetched(project, server, model, message):
    save_tiny(server.folder / "text", "vit")
    edit_config(server.folder / "text", model_type="bert")
    (line,) = run(project, model, status=2).stderr.splitlines()
    assert message in line
    assert not any("safetensors" in path for path in server.requests)


def test_no_network_gets_one_message_and_no_retries(project, server):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        project.environment["HF_ENDPOINT"] = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        (line,) = run(project, "lab/tiny", status=2).stderr.splitlines()
    assert "is not cached, and could not be had from the model hub" in line
