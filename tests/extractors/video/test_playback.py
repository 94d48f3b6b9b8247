import shutil
import subprocess

import av
import cv2
import numpy as np
import pytest

from reelmill.streams import concatenate
from reelmill_extractors.audio.sound import sound_windows
from reelmill_extractors.video.images import periods_between
from tests.videos import decode, numbered, numbers_of, write_tracks, write_video

CONTAINERS = ["mp4", "mkv", "mov"]


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_the_default_track_is_read(tmp_path, suffix):
    tracks = {"frames": numbered(5)}, {"frames": numbered(9)[4:], "is_default": True}
    rows, _ = decode(write_tracks(tmp_path / f"a.{suffix}", *tracks))
    assert numbers_of(rows.data) == [4, 5, 6, 7, 8]


def test_without_a_default_the_largest_track_is_read(tmp_path):
    rows, _ = decode(write_tracks(tmp_path / "a.ts", {"frames": numbered(5)[:, :, :32]}, {"frames": numbered(5)}))
    assert numbers_of(rows.data) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("suffix", [*CONTAINERS, "ts"])
def test_a_picture_that_starts_after_the_sound_keeps_the_players_times(tmp_path, suffix):
    path = write_tracks(tmp_path / f"a.{suffix}", {"frames": numbered(8), "first_tick": 12}, sound_seconds=2)
    rows, _ = decode(path)
    assert np.allclose(rows.start_seconds, 1.2 + np.arange(8) / 10, atol=0.07)


def test_rows_before_a_late_picture_repeat_it_and_are_marked(tmp_path):
    path = write_tracks(tmp_path / "a.mp4", {"frames": numbered(4), "first_tick": 3}, sound_seconds=1)
    rows, _ = decode(path, fps=10)
    assert numbers_of(rows.data) == [0, 0, 0, 0, 1, 2, 3]
    assert rows.padded.tolist() == [True] * 3 + [False] * 4


def test_the_sound_before_a_late_picture_is_kept(tmp_path):
    path = write_tracks(tmp_path / "a.mp4", {"frames": numbered(8), "first_tick": 12}, sound_seconds=2)
    assert len(concatenate(list(sound_windows(path, {}, 0.5, 0.5, "fail")))) == 4


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("suffix", CONTAINERS)
def test_a_long_last_frame_lasts(tmp_path, suffix, b_frames):
    path = write_tracks(tmp_path / f"a.{suffix}", {"frames": numbered(7), "last_ticks": 25, "b_frames": b_frames})
    rows, _ = decode(path, fps=10)
    # With B-frames the long packet is that of the frame before the last, so the file may end one row sooner.
    assert numbers_of(rows.data) in ([*range(6), *[6] * 25], [*range(6), *[6] * (25 - bool(b_frames))])


def test_a_cut_that_lost_its_last_b_frames_keeps_its_rate(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", numbered(60), codec="libx264", options={"bf": "3", "b_strategy": "0"})
    with av.open(whole) as source, av.open(tmp_path / "cut.mp4", "w") as target:
        track = target.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux())[:30]:
            packet.stream = track
            target.mux(packet)
    rows, facts = decode(tmp_path / "cut.mp4")
    assert numbers_of(rows.data) == [*range(29), 32]
    assert np.allclose(rows.start_seconds * 25, numbers_of(rows.data))
    assert facts["native_fps"] == 25


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="only ffmpeg on PATH can encode Theora")
@pytest.mark.parametrize("settings", [{}, {"fps": 10}])
def test_theoras_repeated_frames_are_no_damage(tmp_path, settings):
    numbers = [0, 1, 2, *[3] * 9, 4, 5, *[6] * 7]
    command = "ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 128x16 -r 10 -i - -c:v libtheora -q:v 9 -g 50 a.ogv"
    subprocess.run(command.split(), input=numbered(7)[numbers].tobytes(), cwd=tmp_path, check=True)
    rows, _ = decode(tmp_path / "a.ogv", **settings)
    assert numbers_of(rows.data) == numbers


def test_images_after_a_hole_keep_their_times(tmp_path):
    for number in (1, 2, 3, 7, 8):
        cv2.imwrite(str(tmp_path / f"img_{number:03}.png"), numbered(9)[number])
    assert np.allclose(decode(tmp_path, image_fps=10)[0].start_seconds, [0, 0.1, 0.2, 0.6, 0.7])
    assert numbers_of(decode(tmp_path, fps=10)[0].data) == [1, 2, 3, 3, 3, 3, 7, 8]


@pytest.mark.parametrize(
    ("numbers", "periods"),
    [
        ([0, 5, 10, 20], [1, 1, 2]),
        ([1, 4, 7, 8], [3, 3, 1]),
        ([1000, 1033, 1067, 1133, 1167], [1, 1, 2, 1]),
        ([1, 11, 21, 31, 41, 42], [1] * 5),
        ([0, 2, 5, 7, 10], [1] * 4),
        ([1000, 1033, 1034, 1067, 1100], [1] * 4),
        ([120058, 120059, 120100], [1, 1]),
        ([20240131115958, 20240131115959, 20240131120000], [1, 1]),
    ],
)
def test_what_counts_as_a_hole(numbers, periods):
    assert periods_between(numbers) == periods
