import shutil
import subprocess

import numpy as np
import pytest

from tests.videos import decode, moving_bar, write_interlaced


@pytest.mark.parametrize("is_top_first", [True, False])
@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video")])
def test_a_row_shows_the_first_of_its_two_moments(tmp_path, name, codec, is_top_first):
    fields = moving_bar(24)
    rows, _ = decode(write_interlaced(tmp_path / name, fields, is_top_first, codec))
    assert np.abs(rows.data.astype(int) - fields[::2]).mean() < 3
    assert np.allclose(rows.start_seconds, np.arange(12) / 25)


def test_twice_the_rate_shows_both_moments(tmp_path):
    fields = moving_bar(24)
    rows, facts = decode(write_interlaced(tmp_path / "a.ts", fields), fps=50)
    assert np.abs(rows.data.astype(int) - fields).mean() < 3
    assert facts["native_fps"] == 25


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("is_top_first", [True, False])
def test_interlacing_that_only_the_container_states(tmp_path, is_top_first):
    marked = write_interlaced(tmp_path / "a.mkv", moving_bar(20), is_top_first)
    order = "tt" if is_top_first else "bb"
    command = ["ffmpeg", "-v", "error", "-i", marked, "-c:v", "huffyuv", "-field_order", order, tmp_path / "b.mkv"]
    subprocess.run(command, check=True)
    expected = decode(marked, fps=50)[0].data.astype(float)
    assert np.abs(decode(tmp_path / "b.mkv", fps=50)[0].data - expected).mean() < 2
