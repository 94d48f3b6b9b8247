import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reelmill.extraction.jobs import Job, ResolvedStage, Segmentation
from reelmill.extraction.schedule import Schedule
from reelmill.extraction.segments import ranges_of
from reelmill.extraction.staging import Stager
from reelmill.extraction.worker import Worker
from reelmill.operators import Device, Source, Transform
from reelmill.sources.items import Item
from reelmill.store.layout import Store
from reelmill.store.stream_file import open_stream
from reelmill.streams import StreamType, evenly_timed
from reelmill.utils.files import Stamp
from reelmill.windows import Window
from tests.comparing import relative_error, stored_rows
from tests.project import FLOW, FRAMES, MOTION, MOTION_STAGES
from tests.videos import drifting


def resolved(name, operator, input_name, is_stored):
    return ResolvedStage(name, "test", operator, input_name, is_stored, StreamType.of(operator.gives), f"k{name}", [])


class Counting(Source):
    version = 1
    gives = "arrays"
    rows: int
    stated: int

    def estimated_rows(self, path):
        return self.stated

    def read(self, path, facts):
        for start in range(0, self.rows, 5):
            yield evenly_timed(np.arange(start, min(start + 5, self.rows), dtype=float)[:, None], start, 1)
        facts["length"] = self.rows


class Fingerprint(Transform):
    version = 1
    gives = "arrays"
    takes = ("arrays",)
    shape: tuple
    batch: int

    def sliding_window(self):
        return Window(*self.shape)

    def batch_size(self, device):
        return self.batch

    def setup(self, device, weights):
        return lambda windows: (
            (windows.stack()[..., 0] * np.arange(1, self.shape[0] + 1) ** 3).sum(1, keepdims=True) % 9973
        )


class RunningTotal(Fingerprint):
    is_sequential = True

    def setup(self, device, weights):
        return lambda windows: windows.start + np.arange(len(windows))[:, None] + 0.0


def carry_out(job, steps, store, segment_rows, workers, most_jobs=None):
    worker = Worker(steps, store, Device(), segment_rows)
    schedule = Schedule([job], Stager([], store.root, 1), steps, segment_rows, lambda: [Device()] * workers, 0)
    for each in itertools.islice(iter(lambda: schedule.take(Device()), None), most_jobs):
        result = worker.run(each)
        assert not result.failures, result.details
        schedule.finish(each, result)


windows = st.tuples(st.integers(1, 9), st.integers(1, 7), st.sampled_from(["drop", "center", "repeat"])).map(
    lambda shape: (shape[0], 1, "repeat") if shape[2] == "repeat" else shape
)


@settings(max_examples=150)
@given(
    st.tuples(st.integers(1, 70), st.integers(20, 90)),
    st.lists(st.tuples(windows, st.integers(0, 3), st.booleans(), st.integers(0, 7)), min_size=1, max_size=4),
    st.tuples(st.integers(4, 20), st.integers(4, 20), st.integers(1, 5), st.integers(0, 4)),
    st.booleans(),
)
def test_split_equals_whole_whatever_the_header_states_and_wherever_a_run_stopped(
    tmp_path_factory, lengths, stages, cuts, is_root_stored
):
    folder = tmp_path_factory.mktemp("split")
    first_rows, second_rows, workers, first_jobs = cuts
    steps = {"0": resolved("0", Counting(rows=lengths[0], stated=lengths[1]), None, is_root_stored)}
    for number, (shape, earlier, is_stored, batch) in enumerate(stages, 1):
        operator = Fingerprint(shape=shape, batch=batch) if batch else RunningTotal(shape=shape, batch=2)
        steps[str(number)] = resolved(str(number), operator, str(earlier % number), is_stored or number == len(stages))
    (folder / "file").touch()
    job = Job(("a",), Item("a", "c0", Stamp.of(folder / "file"), folder / "file"), tuple(steps))
    job = job.only(job.stored(steps), steps)
    whole = Store(folder / "whole")
    split = Store(folder / "split")
    carry_out(job, steps, whole, None, 1)
    carry_out(job, steps, split, first_rows, workers, first_jobs)
    carry_out(job, steps, split, second_rows, 2)
    found, expected = (
        stored_rows({name: {"a": open_stream(store.stream(f"k{name}", "c0"))} for name in job.stored(steps)})
        for store in (split, whole)
    )
    assert found == expected
    assert not list(folder.glob("split/parts/*"))


@pytest.mark.parametrize(
    ("missing", "count", "expected"),
    [
        ([0, 1, 2, 3, 4], 0, [(0, None)]),
        ([0, 1, 2, 3, 4], 2, [(3, None), (0, 3)]),
        ([0, 2, 3], 1, [(2, 4), (0, 1)]),
        ([], 3, []),
    ],
)
def test_missing_segments_are_shared_out_in_runs(missing, count, expected):
    assert [each[:2] for each in ranges_of(Segmentation((), missing, 4), count, 100)] == expected


def test_a_real_video_on_two_workers_equals_the_whole(project, seeded_weights):
    # Frames this large are stored one to a chunk, and joined without compressing them again.
    project.add("a.mp4", drifting(90, height=128, width=160), codec="libx264", ticks=np.cumsum([1, 2, 1] * 30).tolist())
    i3d = {"op": "i3d", "input": "flow", "weights": seeded_weights["flow"], "size": 32, "stride": 12, "edges": "center"}
    stages = {"frames": {"op": "decode", "fps": 20}, "flow": FLOW | {"preset": "fast"}, "motion": MOTION, "i3d": i3d}
    project.configure(stages, store="whole").run()
    whole = project.open()
    project.configure(stages, run={"workers": 2, "threads": 1, "device": "cpu", "segment_frames": 20}).command("run")
    assert relative_error(project.open()["i3d"]["a"].data, whole["i3d"]["a"].data) < 1e-4
    split, expected = (stored_rows({name: each[name] for name in list(stages)[:3]}) for each in (project.open(), whole))
    assert split == expected
    assert "(joining)" in project.json("status")["last_run"]["seconds"]
    assert project.json("verify")["damaged"] == {}


def test_a_stored_stream_is_split_too(project):
    project.add("a.mp4", drifting(70))
    project.configure(store="whole").run()
    whole = stored_rows(project.open())
    project.configure(run={"segment_frames": 16, "device": "cpu"}).run("flow")
    assert "(joining)" in project.run().costs.seconds
    assert stored_rows(project.open()) == whole


def test_damage_late_in_a_long_video_fails_all_of_it(project):
    path = project.add("a.mkv", drifting(80))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    project.configure(run={"segment_frames": 16, "device": "cpu"})
    assert "damaged" in project.run().failed["a"]
    assert not project.files("streams/*/*/*")
    assert not project.plan().jobs
    project.configure(MOTION_STAGES | {"frames": FRAMES | {"on_damage": "keep"}}, run={"segment_frames": 16}).run()
    assert project.open()["motion"]["a"].damage
