"""Each test runs with everything on a disk, in a bucket, and in a bucket that fails a tenth of the requests."""

import io
import json
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

import reelmill
from reelmill.train import FeatureDataset
from reelmill.utils.files import files_below, remove_tree
from tests.object_storage import upload_tree
from tests.project import MOTION_STAGES, Project
from tests.videos import drifting

CLIPS = {
    f"{way}/{n}": drifting(9, step, seed=n) for way, step in (("left", (-2, 0)), ("up", (0, -2))) for n in range(4)
}


class Site:
    """`root` holds videos, labels.csv and the store."""

    def __init__(self, project, root):
        self.project = project
        self.root = root
        self.store = root / "features"
        self.api = reelmill.Project(project.config)

    def configure(self, stages=MOTION_STAGES, videos="videos", **settings):
        self.project.configure(stages, videos=f"{self.root}/{videos}", store=str(self.store), **settings)
        return self

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def run(self, *stages):
        result = self.api.run(*stages, inline=True)
        return result.computed, result.cached, len(result.failed)

    def data(self, stage="motion"):
        return {key: stream.data for key, stream in self.api.open()[stage].items()}

    def files(self, pattern):
        return sorted(path for path in files_below(self.store) if path.match(pattern))


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("local"))
    for name, frames in CLIPS.items():
        project.add(f"{name}.mp4", frames)
    project.configure().run()
    return project


@pytest.fixture(params=["disk", "bucket", "failing bucket"])
def site(request, project, local):
    if request.param == "disk":
        shutil.copytree(local.folder / "videos", project.folder / "data/videos")
        return Site(project, project.folder / "data").configure()
    root = request.getfixturevalue("bucket") / "my data"
    upload_tree(local.folder / "videos", root / "videos")
    request.getfixturevalue("proxy").failing_share = 0.1 * (request.param == "failing bucket")
    return Site(project, root).configure()


def assert_as_local(found, local, stage="motion"):
    expected = local.open()[stage]
    assert found
    assert all(np.array_equal(data, expected[key].data) for key, data in found.items())


def test_a_run_gives_the_same_streams_and_a_second_computes_nothing(site, local):
    assert site.api.plan(probe=True).estimate.probed_samples
    assert site.run() == (8, 0, 0)
    assert site.run() == (0, 8, 0)
    assert list(site.data()) == sorted(CLIPS)
    assert_as_local(site.data("flow"), local, "flow")
    assert site.api.status().last_run.rows["motion"] == 16
    assert "8 computed" in site.files("*.log")[0].read_text()
    assert not site.files("runs/*/*")


def test_a_later_stage_reads_a_stored_one_and_needs_no_videos(site, local):
    site.run("flow")
    remove_tree(site.root / "videos")
    assert site.run() == (8, 0, 0)
    assert_as_local(site.data(), local)


def test_a_changed_video_is_computed_again_and_a_bad_one_is_remembered(site, local):
    site.run()
    site.write("videos/up/0.mp4", site.project.add("new.mp4", drifting(9, seed=77)).read_bytes())
    site.write("videos/up/bad.mp4", b"no video")
    assert site.run() == (1, 7, 1)
    assert site.api.plan().to_do == 0
    assert "not a video" in site.api.status().failed["up/bad"]


@pytest.mark.parametrize(
    "videos", ["videos/*/[12].mp4", "**/left/*", "videos/up/1.mp4", "lists/a.txt", "a.zip", "shards"]
)
def test_globs_lists_and_archives(site, local, videos):
    site.write("lists/a.txt", f"# mine\r\n../videos/up/1.mp4\r\n\r\n{site.root}/videos/left/2.mp4\r\n".encode())
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in list(CLIPS)[:5]:
            archive.write(local.folder / f"videos/{name}.mp4", f"{name}.mp4")
    site.write("a.zip", buffer.getvalue())
    for way, mode in (("left", "w"), ("up", "w:gz")):
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
            archive.add(local.folder / "videos" / way, way)
        site.write(f"shards/{way}.tar", buffer.getvalue())
    expected = {"videos/*/[12].mp4": 4, "**/left/*": 4, "videos/up/1.mp4": 1, "lists/a.txt": 2, "a.zip": 5, "shards": 8}
    assert site.configure(videos=videos).run() == (expected[videos], 0, 0)
    streams = site.api.open()["motion"]
    by_content = {item.content: key for key, item in local.open()["motion"].samples.items()}
    assert_as_local({by_content[streams.samples[key].content]: data for key, data in site.data().items()}, local)


def test_a_folder_of_images_and_a_file_of_many_arrays(site):
    import cv2

    for number, frame in enumerate(CLIPS["up/0"]):
        site.write(f"stills/clip/img_{number}.png", cv2.imencode(".png", frame)[1].tobytes())
    np.savez(buffer := io.BytesIO(), clip=np.arange(6.0).reshape(3, 2), other=np.ones((2, 2)))
    site.write("all.npz", buffer.getvalue())
    stages = {
        "frames": {"op": "decode", "fps": 25},
        "rows": {"op": "arrays", "rate": 1, "path": f"{site.root}/all.npz"},
    }
    assert site.configure(stages, videos="stills").run() == (2, 0, 0)
    assert np.array_equal(site.data("frames")["clip"], CLIPS["up/0"])
    assert site.data("rows")["clip"].tolist() == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_stream_too_large_to_read_at_once(site, is_packed):
    rows = np.random.default_rng(0).random((600, 512), np.float32)
    np.save(buffer := io.BytesIO(), rows)
    site.write("large/a.npy", buffer.getvalue())
    site.configure({"rows": {"op": "arrays", "rate": 1}}, videos="large", run={"pack": is_packed}).run()
    assert np.array_equal(site.data("rows")["a"], rows)
    assert np.array_equal(site.api.open()["rows"]["a"][590:].data, rows[590:])
    assert not site.api.verify().damaged


def test_a_long_video_is_split_and_joined(site):
    video = site.project.add("long.mp4", drifting(70))
    site.write("long.mp4", video.read_bytes())
    site.configure(videos="long.mp4", run={"device": "cpu", "segment_frames": 16}).run()
    assert np.array_equal(
        site.data()["long"], reelmill.extract(site.root / "long.mp4", stages=MOTION_STAGES)["motion"].data
    )
    assert not site.files("parts/*/*/*")


@pytest.mark.parametrize("is_packed", [False, True])
def test_verify_sets_damage_aside_and_a_run_repairs_it(site, local, is_packed):
    site.run()
    assert not is_packed or vars(site.api.pack()) == {"files": 16, "packs": 2}
    assert_as_local(site.data(), local)
    victim = site.files("*.zip" if is_packed else "*.h5")[0]
    content = victim.read_bytes()
    victim.write_bytes(content[:200] + bytes(100) + content[300:])
    verified = site.api.verify()
    assert (verified.checked, len(verified.damaged)) == (16, 1)
    assert site.run() == (1, 7, 0)
    assert not site.api.verify().damaged
    assert_as_local(site.data(), local)
    assert_as_local(site.data("flow"), local, "flow")


def test_a_run_can_pack_as_it_goes(site, local, monkeypatch):
    monkeypatch.setattr("reelmill.extraction.packing.STREAMS_A_PACK", 3)
    assert site.configure(run={"device": "cpu", "pack": True}).run() == (8, 0, 0)
    assert (len(site.files("*.zip")), len(site.files("*.h5"))) == (6, 0)
    assert site.run() == (0, 8, 0)
    assert_as_local(site.data(), local)


def test_gc_deletes_stale_stages_and_earlier_lists_of_samples(site, local):
    site.run()
    (site.root / "videos/up/0.mp4").unlink()
    site.configure(MOTION_STAGES | {"motion": MOTION_STAGES["motion"] | {"stride": 2}}).run()
    stale = site.api.gc(delete=True).stale
    assert [(each.what.split(" (")[0], each.files) for each in stale] == [
        ("decode > tvl1 > flow_histogram", 9),
        ("earlier lists of samples", 1),
    ]
    assert len(site.files("*.h5")) == 15
    assert site.run() == (0, 7, 0)


def test_training_predicting_exporting_and_viewing(site, local, tmp_path):
    rows = [f"{name}.mp4,{name[:-2]},{'test' if name[-1] == '3' else 'train'}" for name in CLIPS]
    site.write("labels.csv", "\n".join(["video,label,split", *rows]).encode())
    experiments = {"it": {"inputs": ["motion"], "encoder": "tcn", "epochs": 30}}
    site.configure(labels=f"{site.root}/labels.csv", experiments=experiments).run()
    result = site.api.train(inline=True)["it"]
    assert result["streams"]["motion"]["accuracy"] == 100
    assert result["report"] == f"{result['folder']}/report.html"
    assert len(site.files("curves/*.csv")[0].read_text().splitlines()) > 5
    for model in ("it", result["folder"], f"{site.store}/models/it"):
        assert site.api.predict(model, f"{site.root}/videos/up/3.mp4")["predictions"]["3"]["label"] == "up"
    assert site.api.export("npy", tmp_path / "out", "motion").samples == 8
    assert_as_local({"up/1": np.load(tmp_path / "out/motion/up/1.npy")}, local)
    assert "frames" in site.api.view("up/1").read_text()
    assert len(FeatureDataset(site.api.open(), ["motion"], steps=2)) == 8

    site.configure(labels=f"{site.root}/labels.csv", experiments={"it": experiments["it"] | {"epochs": 2}})
    later = site.api.train(inline=True)["it"]
    assert not site.api.gc(delete=True).stale
    site.api.gc(delete=True, models=True)
    assert [str(path.parent) for path in site.files("experiment.json")] == [later["folder"]]
    assert not site.files("fits/*")
    assert json.dumps(site.api.train(inline=True)["it"]) == json.dumps(later)
