"""A video that the bootstrap draws twice must count as a copy of it would."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reelmill.config.schema import Protocol
from reelmill.evaluation.frames import Curves, score_frames, weighted_auc
from reelmill.evaluation.mean_ap import evaluate, match, weighted_map
from reelmill.evaluation.segments import Segment
from reelmill.labels.entry import Entry

GROUP_OF = {f"v{number}": number for number in range(4)}


@settings(max_examples=25)
@given(st.integers(0, 1000), st.lists(st.integers(0, 3), min_size=4, max_size=4).filter(any))
def test_weights_equal_copies(seed, counts):
    random = np.random.default_rng(seed)
    truth = []
    found = []
    for video in GROUP_OF:
        for label, start in (("a", 1), ("b", 6)):
            truth.append(Entry(video, label, None, None, "", segment=(start, start + 3)))
            found += [
                Segment(video, label, start + shift, start + 3 + shift, random.random())
                for shift in random.random(3) * 3
            ]
    curves = {video: Curves(random.random((10, 3)).round(1), 10.0) for video in GROUP_OF}

    copies = [(video, f"{video}-{copy}") for video, number in GROUP_OF.items() for copy in range(counts[number])]
    all_truth = [replace(each, video=name) for video, name in copies for each in truth if each.video == video]
    all_found = [each._replace(video=name) for video, name in copies for each in found if each.video == video]
    all_curves = {name: curves[video] for video, name in copies}

    mean_ap = weighted_map(match(found, truth, Protocol()).rankings, GROUP_OF)(np.array(counts))
    assert mean_ap == pytest.approx(evaluate(all_found, all_truth, Protocol())["map_average"], abs=0.006)
    auc = weighted_auc(curves, truth, ["a", "b"], GROUP_OF)(np.array(counts))
    assert auc == pytest.approx(score_frames(all_curves, all_truth, ["a", "b"])["frame_auc"])
