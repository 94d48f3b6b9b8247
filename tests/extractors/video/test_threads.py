import numpy as np
import pytest

from reelmill.errors import SampleError
from reelmill.operators import Device
from reelmill_extractors.video.decode import Decode
from tests.videos import drifting, write_video


def is_refused(path, threads):
    try:
        list(Decode().setup(Device(threads=threads), {})(path, {}))
    except SampleError:
        return True
    return False


@pytest.mark.parametrize("options", [{"crf": "10"}, {"crf": "10", "slices": "3"}])
def test_threads_refuse_the_same_damaged_files_and_print_nothing(tmp_path, capfd, options):
    whole = write_video(
        tmp_path / "a.mkv", drifting(20, (3, 1), 96, 128), codec="libx264", options=options
    ).read_bytes()
    capfd.readouterr()
    random = np.random.default_rng(0)
    verdicts = []
    for start in random.integers(1500, len(whole) - 100, 150):
        (tmp_path / "b.mkv").write_bytes(whole[:start] + random.bytes(12) + whole[start + 12 :])
        verdicts.append(is_refused(tmp_path / "b.mkv", 1))
        assert is_refused(tmp_path / "b.mkv", 3) == verdicts[-1]
    assert 50 < sum(verdicts) < 150
    assert not capfd.readouterr().err
