import os
import pickle
import shutil
import threading
import zipfile

import h5py
import numpy as np
import pytest

import reelmill
from reelmill import UserError
from reelmill.extraction.run import run_plan
from reelmill.maintenance import collecting, packing
from reelmill.store import pack_files, packs
from reelmill.store.layout import Store
from reelmill.store.leases import leased
from tests.comparing import stored_rows
from tests.project import FLOW, MOTION, MOTION_STAGES, Project

STAGES = MOTION_STAGES | {"sound": {"op": "audio"}}


@pytest.fixture
def filled(project):
    for seed, name in enumerate("abc"):
        project.add(f"{name}.mp4", seed=seed)
    project.configure(STAGES).run()
    project.api = reelmill.Project(project.config)
    return project


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("damage", ["truncated", "flipped"])
def test_damage_is_never_read_and_is_found_and_repaired(filled, damage, is_packed):
    before = stored_rows(filled.open())
    path = filled.open()["flow"]["b"].columns.path
    with h5py.File(path) as file:
        offset = file["data"].id.get_chunk_info(0).byte_offset + 9
        whole = path.read_bytes()
    if is_packed:
        filled.api.pack()
        [path] = path.parents[1].iterdir()
        offset += path.read_bytes().index(whole)
    if damage == "flipped":
        flip(path, offset)
    else:
        os.truncate(path, offset)
    assert (
        "reelmill "
        in filled.python(
            "-c",
            "import reelmill, sys; sys.excepthook = lambda _, e, t: print(e); reelmill.open()['flow']['b'].data",
            status=1,
        ).stdout
    )

    is_whole_pack = is_packed and damage == "truncated"
    [name] = filled.json("verify", status=1)["damaged"]
    assert name.endswith(path.name if is_whole_pack else "flow: b")
    assert filled.json("run", "--inline")["computed"] == (3 if is_whole_pack else 1)
    assert stored_rows(filled.open()) == before
    assert filled.api.verify().damaged == {}
    assert [(each.what, each.files) for each in filled.api.gc().stale] == [("temporary, damaged and outdated files", 1)]


def test_a_run_that_meets_a_damaged_input_says_what_to_do(filled):
    os.truncate(filled.open()["flow"]["b"].columns.path, 3000)
    filled.configure(STAGES | {"motion": MOTION | {"grid": 1}})
    assert "reelmill verify" in filled.run().failed["b"]
    assert filled.api.verify().damaged
    assert filled.run().failed == {}


def test_readers_notice_nothing_of_packing(filled):
    before = stored_rows(filled.open())
    features = filled.open()
    lazy = pickle.dumps(features["flow"]["a"])
    assert filled.json("pack") == {"files": 9, "packs": 3}
    assert len(list(filled.folder.glob("features/streams/*/*"))) == 3
    assert stored_rows(features) == stored_rows(filled.open()) == before
    assert pickle.loads(lazy).shape == (9, 40, 48, 2)
    assert filled.open()["sound"].absent == set("abc")


def test_runs_use_packed_streams(filled):
    filled.api.pack()
    assert filled.json("status")["cached"] == 3
    assert filled.configure(STAGES | {"new": MOTION | {"grid": 1}}).run().costs.rows == {"new": 6}


def test_packing_again_takes_in_only_the_new_streams(filled):
    before = stored_rows(filled.open())
    filled.api.pack()
    filled.add("d.mp4", seed=9)
    assert filled.run().computed == 1
    assert filled.api.pack().packs == len(filled.files("*.zip")) == 3
    assert filled.api.pack().files == 0
    assert before.items() <= stored_rows(filled.open()).items()


def test_bare_h5py_reads_a_pack_as_the_docs_say(filled):
    filled.api.pack()
    stream = filled.open()["motion"]["a"]
    [path] = stream.columns.path.parents[1].iterdir()
    with zipfile.ZipFile(path) as pack, h5py.File(pack.open(stream.columns.path.name)) as file:
        assert np.array_equal(file["data"], stream.data)


def test_reading_goes_on_while_packing_and_a_failed_pack_loses_nothing(project, monkeypatch):
    np.savez(project.folder / "a.npz", *np.arange(150.0)[:, None])
    project.configure({"a": {"op": "arrays", "path": "a.npz"}}).run()
    before = stored_rows(project.open())
    store = Store(project.folder / "features")
    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space"):
        patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(28, "")))
        packing.pack(store)
    assert len(project.files("*.h5")) == 150
    assert not project.files("*.zip*")

    monkeypatch.setattr(packing, "MAX_PACK_BYTES", 100_000)
    packers = [threading.Thread(target=packing.pack, args=[store]) for _ in range(2)]
    [packer.start() for packer in packers]
    while any(packer.is_alive() for packer in packers):
        assert stored_rows(project.open()) == before
    assert stored_rows(project.open()) == before
    assert len(project.files("*.zip")) > 5


@pytest.mark.parametrize("command", ["pack", "verify"])
def test_a_disk_that_fails_for_a_moment_costs_no_pack(filled, monkeypatch, command):
    filled.api.pack()
    filled.add("d.mp4", seed=9)
    before = filled.run() and stored_rows(filled.open())
    with monkeypatch.context() as patch, pytest.raises(UserError, match="Input/output"):
        patch.setattr(zipfile, "_EndRecData", lambda _: (_ for _ in ()).throw(OSError(5, "Input/output error")))
        getattr(filled.api, command)()
    assert stale(filled, delete=True) == ["earlier lists of samples"]
    assert stored_rows(filled.open()) == before


def test_a_reader_that_lists_packs_while_they_are_merged_misses_nothing(filled, monkeypatch):
    filled.api.pack()
    folder = Store(filled.folder / "features").stage_folder(filled.plan("flow").keys["flow"])
    listings = [[folder / "pack-0123456789abcdef.zip"]]
    packs_in = pack_files.packs_in
    monkeypatch.setattr(pack_files, "packs_in", lambda folder: listings.pop() if listings else packs_in(folder))
    assert len(packs.contents_of(folder).stored) == 3


def test_an_input_that_is_set_aside_during_a_run_fails_only_its_sample(filled):
    plan = filled.configure(STAGES | {"motion": MOTION | {"grid": 1}}).plan()
    filled.open()["flow"]["b"].columns.path.unlink()
    assert list(run_plan(plan, inline=True).failed) == ["b"]
    assert filled.run().failed == {}


def test_gc_spares_a_stage_that_comes_into_use_while_it_lists(filled, monkeypatch):
    other = reelmill.Project(filled.config, {"stages.motion.grid": 3})
    filled.configure(STAGES | {"motion": MOTION | {"grid": 1}}).run()
    monkeypatch.setattr(collecting, "_leftovers", lambda _: other.run() and [])
    assert stale(filled, delete=True) == []
    assert len(other.open()["motion"]) == 3


def stale(project, **options):
    return sorted(each.what.partition(" (")[0] for each in project.api.gc(**options).stale)


def test_gc_lists_and_deletes_only_stale_files_of_its_own(filled):
    old = filled.open()["motion"]["a"].columns.path
    foreign = [old.with_name("mine.h5"), old.parents[1] / "notes.txt", old.parents[3] / "runs/mine/.a.tmp"]
    temporary = old.with_name(f".{old.name}.0123456789ab.tmp")
    for path in (*foreign, temporary):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        os.utime(path, (0, 0))
    filled.configure(STAGES | {"motion": MOTION | {"grid": 1}}).run()
    files = filled.files()
    current = stored_rows(filled.open())
    assert "Nothing was deleted" in filled.command("gc").stdout
    assert filled.files() == files
    assert stale(filled, delete=True) == ["decode > tvl1 > flow_histogram", "temporary, damaged and outdated files"]
    assert len(files) - len(filled.files()) == 5
    assert all(map(os.path.exists, foreign))
    assert stored_rows(filled.open()) == current
    assert stale(filled) == []


@pytest.mark.parametrize("user", ["ran", "ran and vanished", "only reads", "overrides", "is running"])
def test_gc_spares_what_others_use(filled, tmp_path, user):
    other = tmp_path / "other.yaml"
    changed = STAGES | {"flow": FLOW | {"warps": 1}}
    if user.startswith("ran"):
        other.write_text(filled.config.read_text().replace("videos: ", "store: project/features\nvideos: project/"))
        assert reelmill.Project(other).run().cached == 3
        if "vanished" in user:
            other.unlink()
    elif user == "only reads":
        shutil.copy(filled.config, filled.folder / "copy.yml")
    elif user == "overrides":
        reelmill.Project(filled.config, {"stages.flow.warps": 5}).run()
    keys = filled.plan().keys.values()
    filled.configure(changed).run()
    with leased(Store(filled.folder / "features"), keys if user == "is running" else ()):
        assert stale(filled, delete=True) == []
        assert len(filled.api.gc().kept) == 2
    if user.startswith("ran"):
        assert len(stale(filled, delete=True, forget=[other])) == 2
        assert filled.api.gc().kept == {}
        with pytest.raises(UserError, match="has not used this store"):
            filled.api.gc(forget=[other])


def test_gc_spares_the_models_of_configs_that_reach_the_store_another_way(project, tmp_path):
    for number in range(6):
        project.add(f"{number % 2}/{number}.mp4", seed=number)
    project.configure(experiments={"own": {"inputs": ["motion"]}}).run()
    places = {"videos": "../project/videos", "store": "../project/features"}
    other = Project(tmp_path / "other").configure(experiments={"other": {"inputs": ["motion"]}}, **places)
    linked = Project(tmp_path / "far/away").configure(experiments={"linked": {"inputs": ["motion"]}})
    (project.folder / "link.yaml").symlink_to(linked.config)
    for config in (project.config, other.config, project.folder / "link.yaml"):
        reelmill.Project(config).run(inline=True)
        reelmill.Project(config).train(inline=True)
    reelmill.Project(project.config).gc(delete=True, models=True)
    assert len(project.files("experiment.json")) == 3
