import shutil

import numpy as np
import pytest

from reelmill.operators import installed_operators
from reelmill.utils.files import json_digest
from tests.project import FLOW, FRAMES, MOTION, MOTION_STAGES
from tests.videos import drifting


def key_and_data(project, stage="motion", **changes):
    project.configure({name: settings | changes.get(name, {}) for name, settings in MOTION_STAGES.items()})
    assert not project.run().failed
    streams = project.open()[stage]
    return streams.key, streams["a"].data


@pytest.mark.parametrize(
    ("changes", "is_a_change"),
    [
        ({"frames": {"fps": 12}}, True),
        ({"frames": {"short_side": 32}}, True),
        ({"frames": {"size": [32, 32]}}, True),
        ({"flow": {"lambda": 0.01}}, True),
        ({"flow": {"tau": 0.1}}, True),
        ({"flow": {"theta": 0.1}}, True),
        ({"flow": {"gamma": 0.5}}, True),
        ({"flow": {"scales": 1}}, True),
        ({"flow": {"warps": 1}}, True),
        ({"flow": {"epsilon": 0.2}}, True),
        ({"flow": {"median_filter": 1}}, True),
        ({"flow": {"bound": 5}}, True),
        ({"flow": {"preset": "fast"}}, True),
        ({"motion": {"stride": 2}}, True),
        ({"motion": {"window": 5}}, True),
        ({"motion": {"edges": "center"}}, True),
        ({"motion": {"grid": 2}}, True),
        ({"frames": {"store": True}}, False),
        ({"flow": {"store": False}}, False),
        ({"flow": {"tau": 0.25, "bound": 20, "gamma": 0, "preset": "default"}}, False),
        ({"motion": {"bins": 8}}, False),
    ],
    ids=str,
)
def test_the_key_changes_exactly_when_the_results_do(project, changes, is_a_change):
    project.add("a.mp4", drifting(9, step=(3, 1)))
    key, data = key_and_data(project)
    shutil.rmtree(project.folder / "features")
    other_key, other_data = key_and_data(project, **changes)
    assert (key != other_key) == (not np.array_equal(data, other_data)) == is_a_change


def test_keys_are_pinned(project):
    """A change here orphans every user's store."""
    project.add("a.mp4")
    i3d = {"op": "i3d", "input": "flow", "weights": "i3d.flow_kinetics400"}
    project.configure({"frames": FRAMES | {"fps": 25, "short_side": 256}, "flow": FLOW, "motion": MOTION, "i3d": i3d})
    assert {name: key[:16] for name, key in project.plan().keys.items()} == {
        "frames": "60f09047d67abe0c",
        "flow": "03be0bbbcd55e2ae",
        "motion": "48bbbe076f586c47",
        "i3d": "ffe0c5a3c47003f6",
    }


def test_every_operators_version_and_defaults_are_pinned():
    """Likewise. A new setting belongs in `unkeyed_at`, and a new operator in this table."""
    needed = {"weights": "a", "model": "a", "config": "a", "boxes": "a", "path": ["a"]}
    found = {}
    for name, entry in installed_operators().items():
        fields = entry.load().model_fields
        operator = entry.load()(**{key: needed[key] for key, field in fields.items() if field.is_required()})
        found[name] = json_digest([operator.version, operator.parameters()])[:6]
    assert found == {
        "arrays": "090589",
        "audio": "1c9fb2",
        "c3d": "ea8090",
        "decode": "ec2a1a",
        "depth": "4472f2",
        "faces": "6bfaf9",
        "flow_histogram": "b66bed",
        "heatmaps": "3ecf59",
        "hrnet": "5847bc",
        "i3d": "d211f7",
        "image_features": "67e497",
        "mmpose": "4dce2f",
        "ntu_skeleton": "c41091",
        "onnx_pose": "e4dfa9",
        "openpose": "5d962c",
        "people": "ad0e07",
        "pyskl": "2cd531",
        "pyskl_3d": "2cd531",
        "tvl1": "2808e8",
        "video_features": "f355b9",
    }


def test_names_spellings_and_resources_stay_out(project):
    project.add("a.mp4")
    keys = project.configure({"frames": FRAMES | {"fps": 12.5}, "flow": FLOW}).plan().keys
    project.configure({"x": FRAMES | {"fps": "25/2"}, "y": FLOW | {"input": "x"}}, run={"workers": 7}, store="other")
    assert list(project.plan().keys.values()) == list(keys.values())


def test_weights_count_by_content_and_crops_are_told_apart(project):
    def key(weights, **settings):
        stages = {"frames": FRAMES, "rgb": {"op": "i3d", "input": "frames", "weights": weights, **settings}}
        plan = project.configure(stages).plan()
        plan.remember()
        return plan.keys["rgb"]

    project.add("a.mp4")
    for name in ("a.pt", "b.pt"):
        (project.folder / name).write_bytes(b"one")
    first = key("a.pt")
    assert key("b.pt") == key("a.pt", crop="centre") == first
    assert len({first, key("a.pt", crop="resize"), key("a.pt", precision="bfloat16")}) == 3
    (project.folder / "a.pt").write_bytes(b"two")
    assert key("a.pt") != first


def test_a_new_version_recomputes_but_the_reader_still_opens_the_old_one(project, monkeypatch):
    project.add("a.mp4")
    old_key, data = key_and_data(project)
    monkeypatch.setattr("reelmill_extractors.flow.tvl1.Tvl1.version", 2)
    assert np.array_equal(project.open()["motion"]["a"].data, data)
    assert project.run().computed == 1
    assert project.open()["motion"].key != old_key
