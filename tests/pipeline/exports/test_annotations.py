import json

import numpy as np
import pytest

import reelmill
from reelmill import UserError
from tests.project import MOTION, MOTION_STAGES
from tests.videos import drifting, write_tracks


def export(project, *rows):
    np.savez(project.folder / "data.npz", **{name: np.full((20, 2), ord(name)) for name in "abcd"})
    (project.folder / "labels.csv").write_text("\n".join(["video,label,start,end,split", *rows]))
    project.configure({"x": {"op": "arrays", "path": "data.npz", "rate": 2}}, labels="labels.csv").run()
    result = reelmill.Project(project.config).export("actionformer", project.folder / "out")
    return json.loads((result.folder / "annotations.json").read_text())["database"], " ".join(result.notes)


def test_a_training_video_without_a_lasting_action_is_left_out(project):
    database, notes = export(project, "a,sit,1,2,train", "b,,,,train", "c,sit,3,3,train", "d,,,,test")
    assert list(database) == ["a", "d"]
    assert "without an action, which actionformer cannot train on: b, c" in notes


def test_zeros_for_unknown_times_are_no_segments(project):
    with pytest.raises(UserError, match="a have labels without a start and an end"):
        export(project, "a,sit,0,0,train", "b,sit,1,2,test")


def test_a_late_picture_is_exported_at_the_players_times(project):
    write_tracks(project.folder / "videos/a.mp4", {"frames": drifting(16), "first_tick": 8}, sound_seconds=2)
    project.configure(MOTION_STAGES | {"motion": MOTION}).run()
    reelmill.Project(project.config).export("actionformer", project.folder / "out")
    assert len(np.load(project.folder / "out/features/a.npy")) == (8 + 16) // 4
