import numpy as np
import pytest

from reelmill import UserError
from tests.pipeline.train.streams import fill, saved_scores, train

CLASSES = ("hop", "jump", "skip")


def recordings(videos=10):
    """Each shows all three classes twice, for 4 s each, so only the times tell them apart."""
    random = np.random.default_rng(0)
    arrays = {}
    labels = ["video,label,start,end"]
    for video in range(videos):
        order = random.permutation(6) % 3
        arrays[f"r{video}"] = np.eye(3)[order].repeat(8, axis=0) + random.normal(0, 0.1, (48, 3))
        labels += [f"r{video},{CLASSES[label]},{4 * place},{4 * place + 4}" for place, label in enumerate(order)]
    return {"x": arrays}, labels


def test_each_segment_is_a_sample_and_a_video_stays_in_one_fold(project):
    streams, labels = recordings()
    result = train(project, streams, [*labels, labels[1], "r0,hop,3,3"], folds=5, encoder="linear")
    scores = saved_scores(result)
    assert (result["accuracy"], result["samples"]["test"]) == (100, 60)
    assert "r3@8-12" in scores["ids"]
    assert len(set(zip(scores["videos"], scores["folds"], strict=True))) == 10


def test_segments_of_one_video_in_two_splits_are_kept_with_a_warning(project):
    streams, (header, *rows) = recordings()
    labels = [f"{header},split", *(f"{row},{'train' if n % 6 else 'test'}" for n, row in enumerate(rows))]
    result = train(project, streams, labels, encoder="linear")
    assert (result["samples"]["train"], result["samples"]["test"]) == (50, 10)
    assert "may be too high" in result["notes"][-1]


def test_a_segment_may_have_several_classes_where_that_is_asked_for(project):
    streams, labels = recordings()
    labels += [line.replace("hop", "one leg") for line in labels if "hop" in line]
    with pytest.raises(UserError, match="is listed differently"):
        train(project, streams, labels)
    result = train(project, streams, labels, multi_label=True, samples="segments", encoder="linear")
    assert (result["accuracy"], result["samples"]["train"]) == (100, 48)


def test_a_window_slides_over_a_new_video(project):
    calls = fill(project, *recordings(), encoder="linear")
    calls.train(inline=True)
    np.save(new := project.folder / "new.npy", np.eye(3)[[2, 0, 1]].repeat(8, axis=0)[:23])
    windows = calls.predict("it", new, window_seconds=4, stride_seconds=4)["windows"]["new"]
    found = [(each["start_seconds"], each["end_seconds"], each["label"]) for each in windows]
    assert found == [(0, 4, "skip"), (4, 8, "hop"), (7.5, 11.5, "jump")]
    assert len(project.json("predict", "it", new, "--window-seconds", 4)["windows"]["new"]) == 5
    assert [each["end_seconds"] for each in calls.predict("it", new, window_seconds=60)["windows"]["new"]] == [11.5]
    assert "add --window-seconds 4" in project.command("predict", "it", new).stderr
    for options in ({"window_seconds": 0}, {"window_seconds": np.nan}, {"stride_seconds": 1}):
        with pytest.raises(UserError, match="-seconds"):
            calls.predict("it", new, **options)


def test_segments_beyond_a_video_are_left_out_and_those_beyond_one_stream_go_to_the_others(project):
    streams, labels = recordings()
    short = streams["x"] | {"r0": streams["x"]["r0"][:16]}
    labels += ["r1,hop,100,104", "r1,hop,100,125"]
    result = train(project, {"short": short, **streams}, labels, folds="groups", fusion="mean", encoder="linear")
    assert (result["accuracy"], result["samples"]["test"], len(result["accuracy_by_fold"])) == (100, 60, 10)
    assert "Left out 2 segments after the video's end: r1@100-104" in " ".join(result["notes"])
    assert "short ends before the segment starts in 4 samples: r0@8-12" in " ".join(result["notes"])
