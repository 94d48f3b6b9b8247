import pytest
import torch

from reelmill import UserError
from reelmill_extractors.checkpoints import read_state_dict

VALUES = torch.arange(24.0).reshape(4, 6)
STATE = {
    "whole": VALUES,
    "view": VALUES.T[1:, ::2],
    "parameter": torch.nn.Parameter(VALUES.half()),
    "steps": torch.tensor(7),
    "empty": torch.zeros(0),
}


@pytest.fixture
def path(tmp_path):
    torch.save({"state_dict": STATE, "epoch": 3}, tmp_path / "a.pth", _use_new_zipfile_serialization=False)
    return tmp_path / "a.pth"


def test_tensors_come_back_as_they_were_saved(path):
    torch.testing.assert_close(read_state_dict(path), STATE, rtol=0, atol=0)


def test_a_file_that_is_cut_short_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match="is damaged"):
            read_state_dict(path)
