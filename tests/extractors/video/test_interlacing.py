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
