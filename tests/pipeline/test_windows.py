import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill.streams import Rows, evenly_timed
from reelmill.windows import Slider, Window


def slide(count, window, block=5, batch=3):
    """Each output row's input rows, start, end and padding, for input rows that hold their index."""
    slider = Slider(window, batch)
    batches = []
    for start in range(0, count, block):
        index = np.arange(start, min(start + block, count))
        batches += slider.push(Rows(index, index * 1.0, index + 1.0, np.zeros(len(index), bool)))
    batches += slider.finish()
    rows = []
    for windows, _, *columns in batches:
        assert len(windows) <= batch
        inputs = windows.stack().tolist()
        inputs += inputs[-1:] * (len(columns[0]) - len(inputs))
        rows += zip(inputs, *(column.tolist() for column in columns), strict=True)
    return rows


def by_definition(count, window):
    def row(first, start, end):
        wanted = range(first, first + window.size)
        return [min(max(i, 0), count - 1) for i in wanted], start, end, first < 0 or wanted[-1] >= count

    last_first = max(count - window.size, 0)
    if window.edges == "center":
        return [row(i - window.size // 2, i, i + 1) for i in range(0, count, window.stride)]
    if window.edges == "ahead":
        return [(*row(i, i, i + 1)[:3], False) for i in range(count)]
    if window.edges == "repeat":
        return [row(min(i, last_first), i, i + 1) for i in range(count)]
    return [row(i, i, min(i + window.size, count)) for i in range(0, last_first + 1, window.stride)]


@pytest.mark.parametrize("edges", ["drop", "center", "repeat", "ahead"])
@given(st.integers(1, 70), st.integers(1, 21), st.integers(1, 25), st.integers(1, 30), st.integers(1, 5))
def test_rows_follow_the_definition_for_any_block_and_batch_size(edges, count, size, stride, block, batch):
    window = Window(size, 1 if edges in ("repeat", "ahead") else stride, edges)
    assert slide(count, window, block, batch) == by_definition(count, window)


@pytest.mark.parametrize(("frames", "rows"), [(15, 1), (16, 1), (17, 1), (19, 1), (20, 2), (21, 2)])
def test_window_16_stride_4(frames, rows):
    assert [padded for *_, padded in slide(frames, Window(16, 4))] == [frames < 16] * rows


def test_centred_windows_give_one_row_a_frame():
    rows = slide(400, Window(21, 1, "center"))
    assert len(rows) == 400
    assert rows[100][0] == list(range(90, 111))


def test_large_frames_go_in_smaller_batches():
    frames = np.broadcast_to(np.uint8(0), (25, 1080, 1920, 3))
    slider = Slider(Window(2, edges="repeat"), 64)
    batches = [*slider.push(evenly_timed(frames, 0, 25)), *slider.finish()]
    assert [len(batch.windows) for batch in batches] == [10, 10, 4]
