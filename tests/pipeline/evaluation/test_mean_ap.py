import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reelmill
from reelmill import UserError
from reelmill.config.schema import Protocol
from reelmill.evaluation.mean_ap import evaluate
from reelmill.evaluation.segments import Segment, read_predictions
from reelmill.labels import read_entries
from reelmill.labels.entry import Entry
from reelmill.labels.reading import Reading

KNOWN = [68.33, 62.43, 53.61, 44.10, 33.53, 22.95, 12.22]
SPANS = st.tuples(st.sampled_from("ab"), st.integers(0, 20), st.integers(1, 10)).map(
    lambda s: (s[0], s[1], s[1] + s[2] + s[1] / 97)
)


def truth(*spans, label="run"):
    return [
        Entry(video, label, None, "test", "", segment=(start, end), duration_seconds=40) for video, start, end in spans
    ]


def ranked(*spans):
    return [Segment(video, "run", start, end, 1 / rank) for rank, (video, start, end) in enumerate(spans, 1)]


def maps(predictions, entries, **protocol):
    return list(evaluate(predictions, entries, Protocol(**protocol))["map"].values())


def test_map_equals_a_worked_example():
    predictions = ranked(("a", 0, 10), ("a", 1, 9), ("a", 20, 28))
    assert maps(predictions, truth(("a", 0, 10), ("a", 20, 30)), tiou="0.5,0.9") == [83.33, 50]


@given(
    st.lists(SPANS, min_size=1, max_size=5, unique=True), st.lists(SPANS, max_size=12), st.sampled_from([0.1, 0.3, 0.7])
)
def test_it_equals_the_definition_in_plain_loops(truths, predictions, threshold):
    def overlap(first, second):
        shared = max(0, min(first[2], second[2]) - max(first[1], second[1])) * (first[0] == second[0])
        return shared / (first[2] - first[1] + second[2] - second[1] - shared)

    free = list(truths)
    hits = []
    for prediction in predictions:
        best = max(free, key=lambda each: overlap(prediction, each), default=None)
        hits.append(best is not None and overlap(prediction, best) >= threshold)
        free = [each for each in free if each != best or not hits[-1]]
    precisions = [sum(hits[:count]) / count for count in range(1, len(hits) + 1)]
    expected = sum(max(precisions[rank:]) for rank, hit in enumerate(hits) if hit) / len(truths)
    assert maps(ranked(*predictions), truth(*truths), tiou=[threshold]) == [pytest.approx(100 * expected, abs=0.01)]


def test_the_thumos_toolkit_matches_by_overlap_strictly_and_excuses_ambiguous_spans():
    entries = truth(("a", 0, 10)) + truth(("a", 30, 35), label="Ambiguous")
    predictions = ranked(("a", 31, 33), ("a", 0, 6), ("a", 0, 8))
    assert maps(predictions, entries, tiou=[0.5, 0.8]) == [50, 33.33]
    assert maps(predictions, entries, tiou=[0.5, 0.8], ambiguous="drop") == [100, 50]
    assert maps(predictions, entries, tiou=[0.5, 0.8], matching="thumos14") == [50, 0]


def test_strange_predictions_are_named():
    predictions = [*ranked(("a.mp4", 0, 10), ("x", 0, 1), ("a", 30, 50)), Segment("a", "swim", 0, 1)]
    result = evaluate(predictions, truth(("a", 0, 10)), Protocol())
    assert result["map_average"] == 100
    assert [note.rpartition(": ")[2] for note in result["notes"]] == [
        "x.",
        "swim.",
        "a.",
    ]


def test_a_split_that_the_labels_lack_is_not_scored_as_all_videos_in_silence(tmp_path):
    (tmp_path / "labels.csv").write_text("video,label,start,end\n" + "".join(f"{v},run,0,1\n" for v in "abcd"))
    (tmp_path / "found.csv").write_text("video,label,start,end,score\na,run,0,1,1")
    with pytest.raises(UserError, match="only 1 of its 4 videos"):
        reelmill.evaluate(tmp_path / "found.csv", tmp_path / "labels.csv", "test")
    result = reelmill.evaluate(tmp_path / "found.csv", tmp_path / "labels.csv")
    assert result["map_average"] == 25
    assert result["notes"] == ["There are actions but no predictions in: b, c, d."]


def test_the_command_gives_the_known_thumos14_values_from_either_layout(project, data):
    predictions = data / "thumos14/pmil_base_predictions.json"
    for labels in ("", "th14_groundtruth.json"):
        result = project.json("evaluate", predictions, "--labels", data / "thumos14" / labels, "--split", "test")
        assert list(result["map"].values()) == pytest.approx(KNOWN, abs=0.1)
        assert "212 videos" in result["protocol"]


@pytest.mark.parametrize(
    ("protocol", "at_half", "average"),
    [
        ({"ambiguous": "drop"}, 33.5, 42.48),
        ({"exclude": ["video_test_0000270", "video_test_0001496"]}, 34.1, 43.27),
        ({"grid_seconds": 0.64}, 37.1, 43.63),
    ],
)
def test_protocol_options_give_their_known_values(data, protocol, at_half, average):
    entries = read_entries(["thumos14/annotation_test"], data, (), multi_label=True)
    result = evaluate(
        read_predictions(data / "thumos14/pmil_base_predictions.json", Reading()), entries, Protocol(**protocol)
    )
    assert (result["map"]["0.5"], result["map_average"]) == pytest.approx((at_half, average), abs=0.15)


def test_segments_as_people_save_them(tmp_path):
    (tmp_path / "a.csv").write_text("Video;Class;Start time;End time\nv;run;1,5;1:02,5\nw;;;\n")
    assert [entry.segment for entry in read_entries(["a.csv"], tmp_path, (), True)] == [(1.5, 62.5), None]
    (tmp_path / "a.csv").write_text("video,label,start,end\nv,run,5,2\n")
    with pytest.raises(UserError, match=r"a\.csv:2: a segment cannot run from 5 to 2"):
        read_entries(["a.csv"], tmp_path, (), True)


def test_activitynets_withheld_test_subset_is_left_out(tmp_path):
    run = [{"label": "run", "segment": [1, 2]}]
    subsets = {"a": ("training", run), "b": ("training", []), "c": ("validation", run), "d": ("testing", [])}
    (tmp_path / "a.json").write_text(
        json.dumps({"database": {k: {"subset": s, "annotations": a} for k, (s, a) in subsets.items()}})
    )
    assert [entry.split for entry in read_entries(["a.json"], tmp_path, (), True)] == ["train", "train", "validation"]
