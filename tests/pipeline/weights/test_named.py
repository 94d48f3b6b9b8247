import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from reelmill import UserError
from reelmill.weights.local import named_or_file
from reelmill.weights.named import Checkpoint, weights_folder

# What `echo hello | git hash-object --stdin` and `echo hello | sha256sum` print.
GIT_BLOB = "git-blob:ce013625030ba8dba906f756967f9e9ca394464a"
SHA256 = "sha256:5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03"


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    (tmp_path / "served.pt").write_bytes(b"hello\n")
    monkeypatch.delenv("REELMILL_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Checkpoint("net", "frames", f"http://127.0.0.1:{server.server_port}/served.pt", GIT_BLOB, "MIT", "")
        server.shutdown()


@pytest.mark.parametrize("checksum", [GIT_BLOB, SHA256])
def test_weights_are_downloaded_once(checkpoint, tmp_path, checksum):
    checkpoint = replace(checkpoint, checksum=checksum)
    assert checkpoint.fetch().read_bytes() == b"hello\n"
    (tmp_path / "served.pt").unlink()
    assert checkpoint.fetch() == weights_folder() / "net.pt"


def test_a_bad_download_leaves_nothing(checkpoint, tmp_path):
    (tmp_path / "served.pt").write_bytes(b"hel")
    with pytest.raises(UserError, match="wrong checksum"):
        checkpoint.fetch()
    (tmp_path / "served.pt").unlink()
    with pytest.raises(UserError, match=r"404.*save it as .*net.pt"):
        checkpoint.fetch()
    assert not list(weights_folder().iterdir())


def test_offline_says_which_file_to_put_where(checkpoint, monkeypatch):
    monkeypatch.setenv("REELMILL_OFFLINE", "1")
    with pytest.raises(UserError, match=f"Download {checkpoint.url} and save it as {checkpoint.path}"):
        checkpoint.fetch()


def test_another_file_under_the_name_is_refused_and_kept(checkpoint):
    checkpoint.fetch().write_text("mine")
    with pytest.raises(UserError, match="is not the published net"):
        checkpoint.fetch()
    assert checkpoint.path.read_text() == "mine"


def test_a_copy_of_published_weights_has_their_identity(checkpoint, tmp_path, monkeypatch):
    assert named_or_file("served.pt", tmp_path).identify(None)["id"] == SHA256
    monkeypatch.setattr("reelmill.weights.local.named_checkpoints", lambda: {"net": checkpoint})
    assert named_or_file("served.pt", tmp_path).identify(None)["id"] == checkpoint.identify(None)["id"]


@pytest.fixture
def unconfirmed(checkpoint, tmp_path):
    (tmp_path / "served.pt").write_bytes(b"PK\x03\x04 weights")
    return replace(checkpoint, checksum="sha256:00000000", is_confirmed=False)


def test_an_unconfirmed_checksum_does_not_block_the_download(unconfirmed):
    assert unconfirmed.fetch().read_bytes().endswith(b"weights")


def test_the_first_copys_checksum_holds_from_then_on(unconfirmed, tmp_path):
    unconfirmed.fetch().unlink()
    (tmp_path / "served.pt").write_bytes(b"PK\x03\x04 others")
    with pytest.raises(UserError, match="wrong checksum"):
        unconfirmed.fetch()


def test_an_error_page_is_not_taken_for_the_first_copy(unconfirmed, tmp_path):
    (tmp_path / "served.pt").write_text("<html>Sign in</html>")
    with pytest.raises(UserError, match="wrong checksum"):
        unconfirmed.fetch()
