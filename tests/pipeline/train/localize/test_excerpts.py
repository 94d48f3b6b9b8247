import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reelmill.train.data.steps import Steps
from reelmill.train.localize.excerpts import Excerpts, by_length


class Clocks:
    """One video whose readings are their own times, in rows."""

    readings = (1, 5)

    def __init__(self, rows):
        self.rows = rows

    def __getitem__(self, index):
        times = [(torch.arange(self.rows * count) + 0.5)[None, :, None] / count for count in self.readings]
        return [Steps(each, torch.ones(each.shape[:2], dtype=bool), torch.zeros(1, 2)) for each in times]


@given(st.integers(3, 300), st.integers(0, 999))
def test_labels_and_streams_show_the_same_moments(rows, seed):
    torch.manual_seed(seed)
    excerpts = Excerpts(Clocks(rows), np.array([0]), np.array([rows]), 64, 4096, lambda _, moments, step: moments)
    slow, fast, labels = next(excerpts.load([np.array([0])]))
    moments = labels.values[labels.mask]
    assert len(moments) <= 64
    assert (slow.values[slow.mask][:, 0] - moments).abs().max() <= 0.501
    assert (fast.values[fast.mask].view(-1, 5).mean(dim=1) - moments).abs().max() <= 0.25


def test_thinning_spans_the_video_and_keeps_the_rate_of_readings():
    _, fast = next(Excerpts(Clocks(1000), np.array([0]), np.array([1000]), 64, 4096).load([np.array([0])]))
    readings = fast.values[fast.mask].view(64, 5)
    assert readings[-1, 0] - readings[0, 0] == pytest.approx(984, abs=1)
    assert readings.diff().max() < 0.41


def test_batches_hold_each_video_once_and_waste_little_on_padding():
    lengths = np.random.default_rng(0).lognormal(5.5, 0.8, 200).clip(max=750)
    batches = by_length(np.arange(200), lengths, 4096, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(200))
    assert sum(lengths[batch].max() * len(batch) for batch in batches) < 1.35 * lengths.sum()
    assert max(lengths[batch].sum() for batch in batches) < 4096 + 750
