import gzip
import tarfile
import time
import zipfile
from functools import partial
from importlib import import_module

import numpy as np
import pytest

from reelmill import UserError
from reelmill.extraction.run import run_plan
from reelmill.extraction.shards import Shard
from reelmill.extraction.worker import Worker
from reelmill.sources.archives import tars
from reelmill.utils import spliced
from tests.archives import libarchive, libarchive_bytes, rar_bytes, tar_bytes, zip_bytes
from tests.videos import drifting, numbered, numbers_of, tone, write_video, write_video_with_sound

STAGES = {"frames": {"op": "decode"}}
WRITERS = {
    "a.zip": zip_bytes,
    "stored.ZIP": partial(zip_bytes, compression=0),
    "a.tar": tar_bytes,
    "a.tgz": partial(tar_bytes, compression="gz"),
    "a.tar.bz2": partial(tar_bytes, compression="bz2"),
    "a.tar.xz": partial(tar_bytes, compression="xz"),
    "a.tar.zst": lambda files: import_module(tars.ZSTD).compress(tar_bytes(files)),
    "plain.tar.gz": tar_bytes,
    "download": zip_bytes,
    "joined.tar": lambda files: b"".join(tar_bytes({name: content}, "gz") for name, content in files.items()),
    "a.rar": rar_bytes,
    "a.7z": partial(libarchive_bytes, format_name="7zip"),
    "nested.rar": lambda files: rar_bytes(
        {f"{n}.rar": rar_bytes(dict([pair])) for n, pair in enumerate(files.items())}
    ),
}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """By length."""
    path = tmp_path_factory.mktemp("clips") / "a.mp4"
    return {count: write_video(path, numbered(count)).read_bytes() for count in range(1, 31)}


def configure(project, files, videos=None, **settings):
    for name, content in files.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_bytes(content)
    return project.configure(STAGES, videos=videos or next(iter(files)), **settings)


def lengths(project):
    streams = project.open()["frames"]
    assert all(numbers_of(stream.data) == list(range(len(stream))) for stream in streams.values())
    return {name: len(stream) for name, stream in streams.items()}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_what_the_unpacked_files_would(project, clips, name):
    junk = {"d/cat/._1.mp4": b"x", "__MACOSX/d/cat/1.mp4": b"x", "d/README": b"x"}
    configure(project, {name: WRITERS[name]({"./d/cat/1.mp4": clips[3], "d/dog/1.MP4": clips[4]} | junk)})
    assert "2 hidden, 1 no extension" in project.plan().notes()[0]
    assert project.run().computed == 2
    assert lengths(project) == {"d/cat/1": 3, "d/dog/1": 4}
    assert not project.files("runs/*/*")
    assert project.open()["frames"]["dog/1.mp4"].provenance["source"]["name"]
    assert configure(project, {"loose/x.mp4": clips[3]}).run().cached == 1


def test_the_published_samples(project, data):
    libarchive()
    archives = [data / "odd_videos" / name for name in ("stored.zip", "deflated.zip", "plain.tar", "packed.tar.gz")]
    result = project.configure(STAGES, videos=[*map(str, archives), str(data / "rar/nested.rar")]).run()
    assert (result.computed, result.failed) == (6, {})
    assert "packed/clip" in project.open()["frames"]
    assert {len(stream) for stream in project.open()["frames"].values()} == {60}
    with pytest.raises(UserError, match=r"Found nothing.*2 \.txt"):
        project.configure(STAGES, videos=str(data / "rar/rar5-solid.rar")).run()
    with pytest.raises(UserError, match=r"Unpack it with unrar|Found nothing.*2 \.txt"):
        project.configure(STAGES, videos=str(data / "rar/rar3-solid.rar")).run()


@pytest.mark.parametrize(
    ("parts", "videos"),
    [
        ("a.tar.gz.00 a.tar.gz.01 a.tar.gz.02", "in/a.tar.gz.00"),
        ("a.tar.gz.001 a.tar.gz.002 a.tar.gz.003", "in/a.tar.gz.*"),
        ("a.tar.part-aa a.tar.part-ab a.tar.part-ac", ["in/a.tar.part-ab", "in/a.tar.part-ac"]),
        ("something-v2-00 something-v2-01 something-v2-02", "in"),
    ],
)
def test_the_parts_of_a_split_archive_are_read_as_one(project, clips, parts, videos):
    whole = tar_bytes({"d/1.mp4": clips[3], "d/2.mp4": clips[4]}, "gz")
    chunks = np.array_split(np.frombuffer(whole, np.uint8), 3)
    configure(
        project, {f"in/{name}": chunk.tobytes() for name, chunk in zip(parts.split(), chunks, strict=True)}, videos
    )
    assert project.run().failed == {}
    assert lengths(project) == {"d/1": 3, "d/2": 4}
    (project.folder / "in" / parts.split()[1]).unlink()
    with pytest.raises(UserError, match=f"the one before {parts.split()[2]} is missing"):
        project.configure(STAGES, videos="in").run()


def test_archives_in_a_folder_count_as_unpacked_there_and_never_twice(project, clips):
    files = {
        "in/train/cat.zip": zip_bytes({"1.mp4": clips[1]}),
        "in/part_0.tar": tar_bytes({"dog/1.mp4": clips[2]}),
        "in/old.zip": zip_bytes({"2.mp4": clips[3]}),
        "in/old/2.mp4": clips[3],
        "in/namesake.tar": tar_bytes({"2.mp4": clips[3].replace(b"Lavf", b"LAVF")}),
        "in/part_0.tar.asc": b"a signature",
        "in/part_0.tar.ok": b"",
        "in/notes.zip": zip_bytes({"a.pdf": b""}),
    }
    assert "1 already unpacked" in configure(project, files, "in").plan().notes()[0]
    assert project.run().failed == {}
    assert lengths(project) == {
        "train/cat/1": 1,
        "dog/1": 2,
        "old/2": 3,
        "namesake/2": 3,
    }


def test_good_members_finish_and_each_bad_one_has_its_reason(project, clips, tmp_path):
    sound = write_video_with_sound(tmp_path / "a.mkv", drifting(3), tone(440, 1)).read_bytes()
    playlist = f"ffconcat version 1.0\nfile {tmp_path}/a.mkv\n".encode()
    files = {"good.mp4": clips[5], "empty.mp4": b"", "cut.mkv": sound[: len(sound) // 2], "list.mp4": playlist}
    result = configure(project, {"a.tar": tar_bytes(files)}).run()
    assert lengths(project) == {"good": 5}
    assert not project.plan().jobs
    assert "empty" in result.failed["empty"]
    assert "damaged" in result.failed["cut"]
    assert "not a video" in result.failed["list"]
    assert project.run(retry_failed=True).failed == result.failed


@pytest.mark.parametrize("damage", ["cut in a member", "cut at a header", "bad header", "cut gzip"])
def test_a_damaged_tar_is_never_taken_for_whole(project, clips, damage):
    whole = tar_bytes({"1.mp4": clips[3], "2.mp4": clips[4]})
    second = whole.index(b"2.mp4")
    damaged = {
        "cut in a member": whole[: second + 700],
        "cut at a header": whole[:second],
        "bad header": whole[:second] + b"X" + whole[second + 1 :],
        "cut gzip": gzip.compress(whole, 0)[: second + 700],
    }
    result = configure(project, {"a.tar": damaged[damage]}).run()
    assert "cut short or corrupt" in result.failed["a.tar"]
    assert lengths(project)["1"] == 3


def test_a_flipped_bit_in_a_compressed_tar_spoils_all_of_it(project, clips):
    whole = bytearray(gzip.compress(tar_bytes({"1.mp4": clips[3], "2.mp4": clips[4]}), 0))
    whole[900] ^= 1
    result = configure(project, {"a.tgz": whole}).run()
    assert "CRC check failed" in result.failed["a.tgz"]
    assert result.computed == 0


@pytest.mark.parametrize("name", ["a.zip", "a.tgz", "a.rar"])
def test_a_failing_disk_is_not_remembered_as_damage(project, clips, monkeypatch, name):
    configure(project, {name: WRITERS[name]({"1.mp4": clips[30], "2.mp4": clips[4]})})
    readinto = spliced.Spliced.readinto

    def failing(file, buffer):
        if file.tell():
            raise OSError(5, "Input/output error")
        return readinto(file, memoryview(buffer)[:600])

    with monkeypatch.context() as patch, pytest.raises(UserError, match="Input/output error"):
        patch.setattr(spliced.Spliced, "readinto", failing)
        project.plan()
    assert project.run().computed == 2


def test_retry_failed_lists_a_damaged_archive_again(project, clips, monkeypatch):
    configure(project, {"a.zip": zip_bytes({"1.mp4": clips[3]}, 0)})
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "crc32", lambda *_: 0)
        assert "Bad CRC" in project.plan().failed["1"]
    assert project.run().computed == 0
    assert project.run(retry_failed=True).computed == 1


def test_a_flipped_bit_in_a_zip_costs_one_member(project, clips):
    whole = bytearray(zip_bytes({"1.mp4": clips[3], "2.mp4": clips[4]}, 0))
    whole[100] ^= 1
    assert "Bad CRC" in configure(project, {"a.zip": whole}).run().failed["1"]
    assert lengths(project) == {"2": 4}
    assert "cut short" in configure(project, {"b.zip": whole[:-30]}).run().failed["b.zip"]


@pytest.mark.parametrize("options", ["encryption=zipcrypt", "encryption=aes256", "encryption=aes128,compression=store"])
def test_the_password_comes_from_the_environment_and_is_written_nowhere(project, clips, options):
    configure(project, {"a.zip": libarchive_bytes({"1.mp4": clips[3]}, "zip", options=options, passphrase="hunter2")})
    assert (
        "Put its password in the environment variable REELMILL_ARCHIVE_PASSWORD"
        in project.command("plan", status=2).stderr
    )
    project.environment["REELMILL_ARCHIVE_PASSWORD"] = "hunter3"
    assert "does not open with" in (wrong := project.command("run", status=2).stderr)
    assert "hunter" not in wrong
    project.environment["REELMILL_ARCHIVE_PASSWORD"] = "hunter2"
    result = project.command("run", "--inline")
    assert lengths(project) == {"1": 3}
    assert "hunter" not in result.stdout + result.stderr
    assert not any(b"hunter" in path.read_bytes() for path in project.files())


def test_without_libarchive_only_rar_is_refused(project, clips):
    configure(project, {"a.rar": b"Rar!\x1a\x07\0", "a.zip": zip_bytes({"1.mp4": clips[3]})})
    project.environment["LIBARCHIVE"] = str(project.folder / "nowhere.so")
    assert "needs the system's libarchive" in project.command("plan", status=2).stderr
    assert project.json("run", "--inline", "--set", "videos=a.zip")["computed"] == 1


def test_no_member_is_written_outside_the_scratch_folder(project, clips, tmp_path):
    link = tarfile.TarInfo("link.mp4")
    link.type = tarfile.SYMTYPE
    link.linkname = str(tmp_path)
    files = {"../../../up.mp4": clips[1], f"{tmp_path}/root.mp4": clips[2], "link.mp4/in.mp4": clips[3]}
    configure(project, {"a.tar": link.tobuf() + tar_bytes(files)})
    assert project.run().computed == 3
    assert "1 link" in project.plan().notes()[0]
    assert not list(tmp_path.rglob("*.mp4"))
    assert not any(".." in name or name[0] == "/" for name in lengths(project))


def stating(size_bytes, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo("a.mp4")
    info.size = size_bytes
    info.type = kind
    return gzip.compress(info.tobuf(tarfile.GNU_FORMAT) + bytes(10**6))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (stating(2 * 10**9), "unpacks to over 100 times"),
        (stating(10**12), "a member of over 200 GB"),
        (zip_bytes({"a.zip": zip_bytes({"a.zip": zip_bytes({"a.zip": zip_bytes({})})})}), "more than 3 deep"),
    ],
    ids=["expansion", "size", "nesting"],
)
def test_an_archive_beyond_the_limits_is_refused(project, content, message):
    with pytest.raises(UserError, match=message):
        configure(project, {"a.tar": content}).plan()


def test_endless_headers_and_padding_are_damage(project):
    assert "header is too large" in configure(project, {"a.tgz": stating(10**10, b"L")}).plan().failed["a.tgz"]
    assert "corrupt" in configure(project, {"b.tgz": gzip.compress(bytes(10**8), 1)}).plan().failed["b.tgz"]


@pytest.mark.parametrize("name", ["a.tgz", "a.rar", "a.zip", "nested.rar"])
def test_an_archive_is_read_once_to_list_it_and_once_to_work_and_never_again(project, monkeypatch, name):
    arrays = {f"d/{n}.csv": "\n".join(map(str, np.random.default_rng(n).random(3000))).encode() for n in range(40)}
    (project.folder / name).write_bytes(whole := WRITERS[name](arrays))
    project.configure({"a": {"op": "arrays", "path": name, "rate": 1}}, run={"scratch_gigabytes": 1e-4})
    counts = []
    readinto = spliced.Spliced.readinto
    monkeypatch.setattr(
        spliced.Spliced, "readinto", lambda *arguments: counts.append(readinto(*arguments)) or counts[-1]
    )
    assert project.run().computed == 40
    assert 1.9 < sum(counts) / len(whole) < 2.6
    counts.clear()
    assert project.run().cached == 40
    assert sum(counts) < 20_000


@pytest.mark.parametrize(("name", "is_longest_first"), [("a.tgz", False), ("a.tar", True), ("a.zip", True)])
def test_the_scratch_folder_is_private_and_bounded(project, clips, monkeypatch, name, is_longest_first):
    (project.folder / "scratch").mkdir()
    run = {"scratch": "scratch", "scratch_gigabytes": 3 * len(clips[30]) / 1e9}
    configure(project, {name: WRITERS[name]({f"{n}.mp4": clip for n, clip in clips.items()})}, run=run)
    seen = []
    work = Worker.compute

    def watched(worker, job):
        time.sleep(0.01)
        folder = job.item.path.parent
        seen.append((int(job.sample_ids[0]), sum(path.stat().st_size for path in folder.iterdir())))
        assert folder.parent == project.folder / "scratch"
        assert folder.stat().st_mode & 0o077 == 0
        return work(worker, job)

    monkeypatch.setattr(Worker, "compute", watched)
    assert project.run().computed == 30
    assert not list((project.folder / "scratch").iterdir())
    assert [number for number, _ in seen] == sorted(clips, reverse=is_longest_first)
    assert len(clips[30]) < max(size for _, size in seen) <= 3 * len(clips[30])


def test_an_archive_that_changes_after_planning_stores_nothing_wrong(project, clips):
    plan = configure(project, {"a.tar": tar_bytes({"1.mp4": clips[1], "2.mp4": clips[2], "3.mp4": clips[3]})}).plan()
    configure(project, {"a.tar": tar_bytes({"1.mp4": clips[1], "2.mp4": clips[9]})})
    result = run_plan(plan, inline=True)
    assert lengths(project) == {"1": 1}
    assert all("changed" in result.failed[name] for name in "23")
    assert project.run().failed == {}
    assert lengths(project) == {"1": 1, "2": 9}


def test_shards_take_neighbours_and_ray_gives_the_same(project, clips):
    archives = {
        f"in/{part}.tgz": WRITERS["a.tgz"]({f"d/{n}.mp4": clips[n] for n in range(part, 21, 2)}) for part in (1, 2)
    }
    configure(project, archives, "in")
    jobs = [project.plan(shard=Shard(number, 4)).jobs for number in range(4)]
    assert [len({job.item.path for job in each}) for each in jobs] == [1] * 4
    assert project.json("plan", "--probe")["estimate"]["probed_samples"] == 4
    assert project.json("run")["computed"] == 20
    assert lengths(project) == {f"d/{n}": n for n in range(1, 21)}
