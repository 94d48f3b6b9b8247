from reelmill.labels.entry import Entry
from reelmill.labels.spans import labelled_parts


def parts_of(*segments, seconds):
    entries = [Entry(str(n), "sit", None, None, "", segment=segment) for n, segment in enumerate(segments)]
    return labelled_parts(entries, lambda video: seconds)


def test_a_label_cuts_a_longer_video():
    assert parts_of((1, 4), (0, 10), seconds=10) == {"0": (1, 4)}


def test_clips_that_are_cut_already_stay_whole_also_where_their_times_fit():
    assert parts_of((100, 110), (50, 60), (1, 4), seconds=10) == {}
