import pickle
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import reelmill
from reelmill import UserError
from reelmill.errors import StorageError
from reelmill.storage import cache, retrying, s3
from reelmill.storage.known import known_files
from reelmill.storage.s3 import S3Path
from reelmill.storage.s3_client import client
from reelmill.storage.web import WebPath, web_names
from reelmill.utils.ahead import in_threads
from reelmill.utils.files import files_below, user_place
from tests.object_storage import READER, SECRET, WRITER, upload_tree
from tests.videos import drifting


@pytest.fixture
def remote(project, bucket):
    for number in range(12):
        project.add(f"{number}.mp4", seed=number)
    upload_tree(project.folder / "videos", bucket / "videos")
    return project.configure(videos=f"{bucket}/videos", store=f"{bucket}/features")


def video_downloads(proxy):
    return [path for method, path in proxy.requests if method == "GET" and path.endswith(".mp4")]


def test_a_place_in_a_bucket_stays_one_whatever_is_done_to_it(tmp_path):
    path = tmp_path / user_place("S3://lab/a b/c.mp4")
    for each in (
        path,
        pickle.loads(pickle.dumps(path)),
        path.parent / "c.mp4",
        path.with_suffix(".mp4"),
        path.resolve(),
    ):
        assert (type(each), str(each), each.key, each) == (S3Path, "s3://lab/a b/c.mp4", "a b/c.mp4", path)
    with pytest.raises(TypeError, match="not a local path"):
        open(path)  # noqa: PTH123, SIM115


def test_workers_on_ray_compute_and_no_secret_is_stored(remote, bucket, proxy):
    result = remote.command("run", "--set", "run.workers=2")
    assert "12 computed" in result.stdout
    everything = b"".join(path.read_bytes() for path in files_below(bucket / "features")) + result.stderr.encode()
    assert all(secret.encode() not in everything for secret in (WRITER, SECRET, proxy.endpoint))


def test_a_second_plan_downloads_no_video_and_a_second_pass_asks_nothing(remote, proxy):
    remote.plan()
    assert len(video_downloads(proxy)) == 12
    remote.plan()
    assert len(video_downloads(proxy)) == 12
    remote.run()
    assert len(video_downloads(proxy)) == 24
    streams = remote.open()["motion"]
    first = [stream.data for stream in streams.values()]
    proxy.failing_share = 1
    assert np.array_equal([stream.data for stream in streams.values()], first)


def test_a_packed_store_is_a_few_reads(remote, proxy):
    remote.run()
    reelmill.Project(remote.config).pack()
    proxy.requests.clear()
    assert len([stream.data for stream in remote.open()["motion"].values()]) == 12
    assert len([path for _, path in proxy.requests if "?" not in path and "/streams/" in path]) == 1


@pytest.mark.parametrize(
    ("settings", "overrides", "message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, [], "refuses the credentials"),
        ({"AWS_ACCESS_KEY_ID": "unknown-key"}, [], "refuses the credentials"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, [], "needs credentials"),
        ({"AWS_ACCESS_KEY_ID": READER}, [], "may not write to the bucket"),
        ({"AWS_PROFILE": "nobody"}, [], "nobody"),
        ({}, ["--set", "videos=s3://no-such-bucket/videos"], 'no bucket "no-such-bucket"'),
        ({}, ["--set", "store=s3://no-such-bucket/features"], 'no bucket "no-such-bucket"'),
        ({}, ["--set", "videos=s3://name:secret@lab/videos"], "credentials in AWS's own settings"),
    ],
)
def test_a_wrong_set_up_stops_the_run_before_any_work(remote, proxy, settings, overrides, message):
    remote.environment |= settings
    (line,) = remote.command("run", *overrides, status=2).stderr.splitlines()
    assert message in line
    assert all(secret not in line for secret in (WRITER, READER, SECRET, "unknown-key", ":secret"))
    assert not video_downloads(proxy)


def test_someone_who_may_only_read_can_plan_and_open(remote, monkeypatch):
    remote.run()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER)
    assert remote.run().cached == len(remote.open()["motion"]) == 12
    with pytest.raises(UserError, match="may not write"):
        reelmill.Project(remote.config, {"stages.motion.stride": 2}).run(inline=True)


def test_an_outage_stops_the_run_and_blames_no_video(remote, bucket, proxy, monkeypatch):
    from reelmill_extractors.flow import directions

    def fail_from_now_on(*arguments):
        proxy.failing_share = 1
        return describe(*arguments)

    describe = directions.direction_histogram
    monkeypatch.setattr(retrying, "PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr(directions, "direction_histogram", fail_from_now_on)
    proxy.faults = ("throttle",)
    with pytest.raises(StorageError, match="has not worked"):
        remote.run()
    proxy.failing_share = 0
    plan = remote.plan()
    assert (plan.failed, plan.retrying) == ({}, {})


def test_an_upload_that_is_cut_off_leaves_nothing(bucket, proxy, monkeypatch):
    monkeypatch.setattr(retrying, "PATIENCE_SECONDS", 0.3)
    proxy.faults = ("cut request",)
    bucket.is_dir()
    proxy.failing_share = 1
    with pytest.raises(StorageError):
        (bucket / "a.h5").write_bytes(bytes(3_000_000))
    proxy.failing_share = 0
    assert not (bucket / "a.h5").exists()


def test_a_video_that_is_replaced_after_the_plan_is_not_stored_under_its_old_hash(remote, bucket):
    from reelmill.extraction.run import run_plan

    plan = remote.plan()
    (bucket / "videos/3.mp4").upload(remote.folder / "videos/4.mp4")
    (bucket / "videos/5.mp4").unlink()
    failed = run_plan(plan, inline=True).failed
    assert failed.keys() == {"3", "5"}
    assert "changed while it was being read" in failed["3"]
    assert not remote.run().failed


def test_listings_are_paged(bucket):
    names = {f"many/{number % 2}/{number}" for number in range(2100)}
    list(in_threads(lambda name: (bucket / name).touch(), sorted(names), 8))
    client().put_object(Bucket=bucket.bucket, Key="many/0/")
    assert {path.key for path in files_below(bucket / "many")} == names
    assert len(list((bucket / "many/0").iterdir())) == 1050


def test_a_large_file_goes_up_in_parts_and_the_cache_stays_within_its_limit(bucket, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(s3, "MAX_SINGLE_UPLOAD_BYTES", 10**6)
    monkeypatch.setattr(cache, "BLOCK_BYTES", 2**19)
    monkeypatch.setenv("REELMILL_CACHE_GIGABYTES", "0.004")
    content = np.random.default_rng(0).bytes(12 * 10**6)
    (tmp_path / "large").write_bytes(content)
    proxy.failing_share = 0.1
    (bucket / "large").upload(tmp_path / "large")
    assert any("partNumber=2" in path for _, path in proxy.requests)
    with cache.open_stored(bucket / "large") as file:
        assert file.read() == content
    assert 0 < sum(path.stat().st_size for path in cache.cache_folder().iterdir()) <= 4 * 10**6


class Site(SimpleHTTPRequestHandler):
    """It ignores ranges, as simple servers do, and is busy at every third request."""

    requests = 0

    def do_GET(self):
        Site.requests += 1
        if Site.requests % 3 == 0:
            return self.send_error(503)
        self.path = self.path.replace("/watch?v=", "/")
        return super().do_GET()

    def log_message(self, *_):
        pass


def test_web_addresses_in_a_list_are_videos(project, bucket):
    for number in range(4):
        project.add(f"{number}.mp4", drifting(9, seed=number))
    (bucket / "signed.mp4").upload(project.folder / "videos/3.mp4")
    signed = client().generate_presigned_url("get_object", {"Bucket": bucket.bucket, "Key": "signed.mp4"})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Site, directory=project.folder / "videos")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        lines = [f"http://me:hush@{host}/0.mp4?token=hush", *(f"http://{host}/watch?v={n}.mp4" for n in (1, 2))]
        (project.folder / "list.txt").write_text("\n".join([*lines, f"http://{host}/gone.mp4?token=hush", signed]))
        result = project.configure(videos="list.txt").command("run", "--set", "run.workers=2", status=1)
        assert "4 computed, 0 cached, 1 failed" in result.stdout
        assert project.plan().cached_count == 4
        server.shutdown()
    assert {"0", f"{bucket.bucket}/signed"} < set(project.open()["motion"])
    everything = b"".join(path.read_bytes() for path in project.files()) + (result.stdout + result.stderr).encode()
    assert b"hush" not in everything
    assert WRITER.encode() not in everything
    assert project.configure().plan().cached_count == 4


def test_web_ids_differ_with_the_query_but_not_with_the_signature():
    def names(*urls):
        return web_names([WebPath.of(f"https://{url}") for url in urls], frozenset({".mp4"}))

    assert len(set(names("a.b/v.mp4?id=1", "a.b/v.mp4?id=2", "c.d/v.mp4?id=1"))) == 3
    assert (
        names("a.b/get?id=1&X-Amz-Signature=old") == names("a.b/get?id=1&X-Amz-Signature=new") != names("a.b/get?id=2")
    )
    assert names("a.b/cats/v.mp4?id=1") == ["cats/v.mp4"]


def test_one_video_is_fetched_again_when_it_was_replaced(project, bucket):
    seen = None
    for frames in (5, 7):
        (bucket / "latest.mp4").upload(project.add("a.mp4", drifting(frames)))
        # As if another machine had replaced it.
        seen = seen or list(bucket.iterdir())
        known_files.replace_below(bucket, seen)
        assert len(reelmill.extract(f"{bucket}/latest.mp4", stages={"frames": {"op": "decode"}})["frames"]) == frames
