from functools import cache
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from reelmill.evaluation.frames import Curves, score_frames
from reelmill.labels.entry import Entry

CLASSES = ["A", "B"]
FRAMES = st.text("AB.", min_size=1, max_size=14)


def action(video, label, start, end):
    return Entry(video, label, None, "test", "", segment=(start, end))


def runs(frames):
    found = []
    for label, places in groupby(range(len(frames)), frames.__getitem__):
        own = set(places)
        found += [(label, own)] if label != "." else []
    return found


def scored(true, predicted):
    """One letter a second. A dot is no action."""
    rows = np.array([[letter == "A", letter == "B", letter != "."] for letter in predicted], float)
    entries = [action("v", label, min(own), max(own) + 1) for label, own in runs(true)]
    return score_frames({"v": Curves(rows, len(rows))}, entries, CLASSES)


def test_the_worked_example():
    scores = scored("AAAABBBB", "AABABBBB")
    assert (scores["frame_accuracy"], scores["edit"]) == (87.5, 50)
    assert list(scores["f1"].values()) == pytest.approx([200 / 3] * 3)
    assert "frame_auc" not in scores


@given(FRAMES, FRAMES)
def test_edit_and_f1_equal_the_plain_loops(true, predicted):
    true, predicted = (frames.ljust(14, ".") for frames in (true, predicted))
    real, found = runs(true), runs(predicted)

    @cache
    def distance(first, second):
        if not first or not second:
            return first + second
        changed = distance(first - 1, second - 1) + (real[first - 1][0] != found[second - 1][0])
        return min(changed, distance(first - 1, second) + 1, distance(first, second - 1) + 1)

    scores = scored(true, predicted)
    assert scores["edit"] == pytest.approx(100 * (1 - distance(len(real), len(found)) / max(len(real), len(found), 1)))
    for least, f1 in scores["f1"].items():
        taken = set()
        for label, own in found:
            overlaps = [len(own & other) / len(own | other) * (label == name) for name, other in real]
            if max(overlaps, default=0) >= float(least):
                taken.add(np.argmax(overlaps))
        assert f1 == pytest.approx(200 * len(taken) / max(len(real) + len(found), 1))


@given(st.integers(0, 999))
def test_the_auc_is_that_of_all_frames_whatever_the_rows_lengths(seed):
    random = np.random.default_rng(seed)
    frames_a_row = {"long": 9, "short": 2, "empty": 5}
    curves = {name: Curves(random.integers(0, 4, (6, 3)) / 4, 6 * count / 25) for name, count in frames_a_row.items()}
    spans = {"long": (4, 31), "short": (3, 8), "empty": (0, 0)}
    entries = [action(name, "A", *np.divide(spans[name], 25)) for name in ("long", "short")]

    def auc(names):
        scores = np.concatenate([curves[name].rows[:, -1].repeat(frames_a_row[name]) for name in names])
        inside = np.concatenate([np.isin(range(6 * frames_a_row[name]), range(*spans[name])) for name in names])
        return 100 * mannwhitneyu(scores[inside], scores[~inside]).statistic / inside.sum() / (~inside).sum()

    scores = score_frames(curves, entries, CLASSES)
    assert scores["frame_auc"] == pytest.approx(auc(list(curves)))
    assert scores["frame_auc_within"] == pytest.approx(auc(["long", "short"]))


def test_either_of_two_overlapping_actions_is_right():
    rows = np.array([[1, 0, 1], [0, 1, 1], [1, 0, 1], [0, 1, 1]])
    entries = [action("v", "A", 0, 4), action("v", "B", 1, 3)]
    assert score_frames({"v": Curves(rows, 4)}, entries, CLASSES)["frame_accuracy"] == 75
