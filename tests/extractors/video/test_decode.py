import json
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill.errors import SampleError
from reelmill_extractors.video import timing
from reelmill_extractors.video.decode import Decode
from tests.project import FRAMES
from tests.videos import drifting, numbered, numbers_of, write_video


def decode(path, **settings):
    facts = {}
    blocks = list(Decode(**settings).read(path, facts))
    return np.concatenate([b.data for b in blocks]), np.concatenate([b.start_seconds for b in blocks]), facts


def odd_videos(data, kind):
    truth = json.loads((data / "odd_videos/truth.json").read_text())
    plain = {name: each for name, each in truth.items() if not each.keys() & {"member", "depth"}}
    return [(data / "odd_videos" / name, each) for name, each in plain.items() if each["kind"] == kind]


def spelt_indices(frames):
    _, height, width, _ = frames.shape
    cells = frames[:, 3 * height // 8, ((np.arange(10) + 0.5) * width / 10).astype(int), 1] > 127
    return (cells << np.arange(10)[::-1]).sum(axis=1).tolist()


def test_every_healthy_odd_video_gives_exactly_its_true_frames(data):
    videos = odd_videos(data, "ok")
    assert len(videos) > 35
    for path, truth in videos:
        frames, starts, facts = decode(path)
        width, height = truth["size"]
        aspect = Fraction(*truth.get("sar", (1, 1)))
        assert spelt_indices(frames) == truth["ids"], path
        assert frames.shape[1:] == (height, round(width * aspect), 3), path
        assert frames[:, 3, 3].min() > 230, path
        assert "damage" not in facts, path
        assert starts[0] == 0, path
        assert (np.diff(starts) > 0).all(), path


def test_colour_ranges_and_matrices_agree(data):
    reference = decode(data / "odd_videos/h264_bframes.mp4")[0][0].astype(int)
    for name in ("bt601.mp4", "bt709.mp4", "fullrange_h264.mp4", "fullrange_vp9.webm", "hevc_10bit.mp4", "mjpeg.avi"):
        assert np.abs(decode(data / "odd_videos" / name)[0][0] - reference).mean() < 3.5, name


def test_damage_fails_or_is_marked(data):
    for path, _ in odd_videos(data, "damaged"):
        if path.name != "corrupt_slice.mp4":  # The decoder notices nothing.
            with pytest.raises(SampleError, match="damaged"):
                decode(path)
            frames, _, facts = decode(path, on_damage="keep")
            assert facts["damage"]
            assert spelt_indices(frames)[:20] == list(range(20))
    for path, _ in odd_videos(data, "invalid"):
        with pytest.raises(SampleError):
            decode(path, on_damage="keep")


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_a_truncated_video_fails_every_time_and_its_mark_reaches_later_stages(project, suffix):
    path = project.add(f"a.{suffix}", drifting(60), codec="mpeg4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    project.configure()
    for _ in range(2):
        assert "damaged" in project.run(retry_failed=True).failed["a"]
    assert not project.open()["flow"]
    project.configure({"frames": FRAMES | {"on_damage": "keep"}, "flow": {"op": "tvl1", "input": "frames"}}).run()
    assert project.open()["flow"]["a"].damage


def test_a_file_cut_exactly_between_two_packets_fails(tmp_path):
    path = write_video(tmp_path / "a.avi", drifting(40), codec="mpeg4")
    with av.open(path) as container:
        last = list(container.demux())[20]
    path.write_bytes(path.read_bytes()[: last.pos + last.size])
    with pytest.raises(SampleError, match="damaged"):
        decode(path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b_frames.avi", {"codec": "libx264", "options": {"bf": "3", "b_strategy": "0"}}),
        ("latin1_title.avi", {"codec": "mpeg4", "title": "Café"}),
        ("vp8.webm", {"codec": "libvpx"}),
        ("raw.h264", {"codec": "libx264"}),
    ],
)
def test_frames_come_in_order_and_evenly_timed(tmp_path, name, options):
    frames, starts, _ = decode(write_video(tmp_path / name, numbered(70), fps=30, **options))
    assert numbers_of(frames) == list(range(70))
    assert np.allclose(starts, np.arange(70) / 30)


def test_recordings_joined_end_to_end_keep_their_order(tmp_path):
    parts = [write_video(tmp_path / f"{n}.ts", numbered(80)[n : n + 40], codec="mpeg2video") for n in (0, 40)]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames, starts, _ = decode(tmp_path / "all.ts", on_damage="keep")
    assert numbers_of(frames) == list(range(80))
    assert np.allclose(starts, np.arange(80) / 25)


def test_an_inflated_frame_count_is_not_believed(tmp_path):
    content = bytearray(write_video(tmp_path / "a.avi", numbered(20), codec="mpeg4").read_bytes())
    length_at = content.index(b"strh") + 40
    content[length_at : length_at + 4] = (10**6).to_bytes(4, "little")
    (tmp_path / "a.avi").write_bytes(content)
    assert len(decode(tmp_path / "a.avi", fps=25)[0]) == 20


@pytest.mark.parametrize(
    ("ticks", "native_fps", "fps", "expected"),
    [
        (range(2), 1, 25, [0] * 25 + [1] * 25),
        (range(12), 60, 30, [0, 2, 4, 6, 8, 10]),
        (range(12), 30, 25, [0, 1, 2, 4, 5, 6, 7, 8, 10, 11]),
        ([0, 1, 5, 6], 10, 10, [0, 1, 1, 1, 1, 2, 3]),
        (range(3), 30, 1, [2]),
    ],
)
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_resampling_goes_by_timestamp(tmp_path, suffix, ticks, native_fps, fps, expected):
    path = write_video(tmp_path / f"a.{suffix}", numbered(len(ticks)), native_fps, ticks=ticks)
    frames, starts, _ = decode(path, fps=fps)
    assert numbers_of(frames) == expected
    assert np.allclose(starts, np.arange(len(expected)) / fps)


def test_7845_frames_at_30_fps_give_408_snippets_and_both_rates_are_stored(project):
    project.add("a.mp4", np.zeros((7845, 16, 16, 3), np.uint8), fps=30)
    flow = {"op": "tvl1", "input": "frames", "store": False}
    motion = {"op": "flow_histogram", "input": "flow"}
    project.configure({"frames": FRAMES | {"fps": 25}, "flow": flow, "motion": motion}).run()
    stream = project.open()["motion"]["a"]
    assert np.allclose(stream.start_seconds, 0.64 * np.arange(408))
    assert (stream.provenance["source"]["native_fps"], stream.recipe[0]["parameters"]["fps"]) == (30, "25")


@given(st.lists(st.integers(1, 40), min_size=1, max_size=30), st.fractions(1, 60, max_denominator=7))
def test_each_resampled_row_shows_the_frame_on_display_at_its_middle(durations, fps):
    edges = [Fraction(int(edge), 50) for edge in np.cumsum([0, *durations])]
    rows = list(timing.resampled((timing.Timed(i, edges[i], edges[i + 1]) for i in range(len(durations))), fps))
    assert len(rows) == max(1, int(edges[-1] * fps + Fraction(1, 2)))
    for frame, start, end in rows:
        assert edges[frame] < min((start + end) / 2, edges[-1]) <= edges[frame + 1]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_flagged_videos_come_upright(tmp_path, degrees, mirrored):
    stored = drifting(2)
    path = write_video(tmp_path / "a.mp4", stored, prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
    upright = np.rot90(stored, degrees // 90, axes=(1, 2))
    assert np.array_equal(decode(path)[0], upright[:, :, ::-1] if mirrored else upright)
    assert decode(path, short_side=20)[0].shape[1:3] == ((24, 20) if degrees % 180 else (20, 24))


def test_a_playlist_cannot_open_another_file(tmp_path):
    write_video(tmp_path / "private.mp4", numbered(5))
    (tmp_path / "trap.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(SampleError, match="not a video"):
        decode(tmp_path / "trap.mp4")
