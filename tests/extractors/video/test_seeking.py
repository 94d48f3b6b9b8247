from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest

from reelmill.errors import SampleError
from reelmill.operators import Device
from reelmill.streams import concatenate
from reelmill_extractors.video import seeking
from reelmill_extractors.video.decode import Decode
from reelmill_extractors.video.timing import MAX_GAP_SECONDS
from tests.videos import drifting, write_video

ENCODINGS = {
    "closed.mp4": ("libx264", {"g": "30", "bf": "3"}, True),
    "closed.mkv": ("libx264", {"g": "30"}, True),
    "vp9.webm": ("libvpx-vp9", {"g": "30", "deadline": "realtime"}, True),
    "open.mp4": ("libx264", {"x264-params": "keyint=30:open-gop=1:b-adapt=0:scenecut=0"}, None),
    "open_hevc.mp4": ("libx265", {"x265-params": "keyint=30:log-level=none"}, None),
    "refresh.mkv": ("libx264", {"x264-params": "keyint=30:intra-refresh=1"}, False),
    "one_keyframe.mp4": ("libx264", {"g": "1000"}, False),
    "broadcast.ts": ("libx264", {"g": "30"}, False),
}


def assert_equals_the_end_of_the_whole(path, first_rows, **settings):
    decode = Decode(**settings)
    whole_facts = {}
    whole = concatenate(list(decode.read(path, whole_facts)))
    for first_row in (row for row in first_rows if row < len(whole)):
        facts = {}
        late = concatenate(list(decode.starting_at(first_row, Device())(path, facts)))
        assert facts == whole_facts, path
        for column, values in vars(late).items():
            assert np.array_equal(values, getattr(whole, column)[first_row:]), (path, first_row, column)


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_late_start_gives_the_same_rows_and_skips_only_where_it_may(tmp_path, name):
    codec, options, may_skip = ENCODINGS[name]
    ticks = np.cumsum(np.random.default_rng(0).integers(1, 4, 260)).tolist() if name == "closed.mkv" else None
    path = write_video(tmp_path / name, drifting(260, (1, 2), 64, 96), 30, codec, ticks, options)
    assert may_skip in (None, len(seeking.stamps_to_skip(path, 200)) >= 150)
    for fps in (None, 25, 60):
        assert_equals_the_end_of_the_whole(path, (149, 150, 151, 210, 259), fps=fps)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("late_frame", [1, 70, 149, 150, 151, 999])
def test_a_rate_that_is_steady_up_to_some_frame_gives_the_same_rows(tmp_path, suffix, late_frame):
    """Matroska rounds these times to milliseconds."""
    ticks = [7 + number + 2 * (number >= late_frame) for number in range(200)]
    path = write_video(tmp_path / f"a.{suffix}", drifting(200), Fraction(30000, 1001), "libx264", ticks, {"g": "30"})
    assert seeking.stamps_to_skip(path, 160)
    for fps in (None, 25):
        assert_equals_the_end_of_the_whole(path, (160, 199), fps=fps)


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx265", {"x265-params": "keyint=31:bframes=4:b-adapt=0:log-level=none"}),
        ("libx264", {"x264-params": "keyint=30:open-gop=1"}),
    ],
)
def test_open_groups_give_the_same_rows_from_every_keyframe(tmp_path, codec, options):
    """Their counts of pictures wrap round, which moves the first frame among those after a skip."""
    path = write_video(tmp_path / "a.mp4", drifting(420, (1, 2), 64, 96), 30, codec, None, options)
    assert_equals_the_end_of_the_whole(path, range(135, 420, 30))


def test_more_may_be_skipped_than_the_longest_gap_between_frames(tmp_path):
    path = write_video(tmp_path / "a.mp4", drifting(200), Fraction(1, 40), "libx264", None, {"g": "30"})
    assert len(seeking.stamps_to_skip(path, 160)) * 40 > MAX_GAP_SECONDS
    assert_equals_the_end_of_the_whole(path, [160])


def test_a_subclass_with_its_own_read_is_not_started_late():
    class Halved(Decode):
        def read(self, path, facts):
            return (rows[::2] for rows in super().read(path, facts))

    assert Halved().starting_at(200, Device()) is None


def test_odd_files_give_the_same_rows(data, monkeypatch):
    monkeypatch.setattr(seeking, "MIN_SKIPPED_PACKETS", 2)
    checked = 0
    for path in (data / "odd_videos").iterdir():
        with suppress(SampleError):
            assert_equals_the_end_of_the_whole(path, (27, 45))
            assert_equals_the_end_of_the_whole(path, (70,), fps=25)
            checked += 1
    assert checked >= 40


def test_settings_that_change_where_two_videos_were_joined_are_not_skipped(tmp_path):
    with av.open(tmp_path / "joined.mp4", "w") as target:
        track = None
        number = 0
        for count, quality in ((50, "20"), (250, "26")):
            options = {"g": "25", "bf": "0", "crf": quality}
            with av.open(write_video(tmp_path / "part.mp4", drifting(count), 25, "libx264", None, options)) as part:
                track = track or target.add_stream_from_template(part.streams.video[0])
                header = part.streams.video[0].codec_context.extradata
                # It holds one set for the sequence, and one for pictures.
                first_stop = 8 + int.from_bytes(header[6:8])
                second = header[first_stop + 3 :][: int.from_bytes(header[first_stop + 1 : first_stop + 3])]
                settings = b"".join(len(unit).to_bytes(4) + unit for unit in (header[8:first_stop], second))
                for original in (each for each in part.demux(video=0) if each.size):
                    packet = av.Packet(settings + bytes(original))
                    settings = b""
                    packet.stream = track
                    packet.is_keyframe = original.is_keyframe
                    packet.time_base = Fraction(1, 25)
                    packet.pts = packet.dts = number
                    number += 1
                    target.mux(packet)
    assert_equals_the_end_of_the_whole(tmp_path / "joined.mp4", [200])
