import re

import pytest

from reelmill import UserError
from reelmill.labels import load_labels, read_entries
from reelmill.labels.groups import group_numbers
from reelmill.labels.reading import Reading


def read(tmp_path, *lines, **reading):
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    return read_entries(["labels.csv"], tmp_path, (), True, Reading(**reading))


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("start_timestamp,stop_timestamp,start_frame,stop_frame", "00:01:02.50,00:01:04.00,1,2"),
        ("Begin Time - hh:mm:ss.ms,Begin Time - ss.msec,End Time - ss.msec", "00:01:02.500,62.5,64"),
        ("Begin Time - msec,End Time - msec,Duration - msec", "62500,64000,1500"),
        ("startms,endms", "62500,64000"),
        ("start (milli seconds),end (milli seconds)", "62500,64000"),
        ("start_us,end_us", "62500000,64000000"),
        ("start_offset,end_offset", "62.5,64"),
        ("time_start,time_end", "62.5,64"),
        ("startTime,endTime", "1:02.5,1:04"),
        ("Onset (s),Duration (s)", "62.5,1.5"),
        ("start_frame,end_frame,FPS", "625,640,10"),
        ("start,end,fps", "00:01:02:12,00:01:04:00,24"),
        ("Total length,Start (s),Stop (s),Image index start,Image index stop", "99,62.5,64,3,4"),
    ],
)
def test_times_under_other_titles_are_used(tmp_path, titles, cells):
    assert read(tmp_path, f"video,label,{titles}", f"a,sit,{cells}")[0].segment == (62.5, 64)


@pytest.mark.parametrize(
    ("titles", "cells", "segment"),
    [
        ("time", "0", (0, 0)),
        ("time", "6.25E+01", (62.5, 62.5)),
        ("Timestamp (ms)", "62500", (62.5, 62.5)),
        ("frame,fps", "625,10", (62.5, 62.5)),
        ("time,start,end", "1:02.5,,", (62.5, 62.5)),
        ("time,start,end", "14:30,1,2", (1, 2)),
        ("time", "2024-05-01 14:30", None),
    ],
)
def test_a_lone_time_is_a_point(tmp_path, titles, cells, segment):
    assert read(tmp_path, f"video,label,{titles}", f"a,sit,{cells}")[0].segment == segment


def test_a_start_and_a_stop_in_rows_of_their_own_are_no_points(tmp_path):
    with pytest.raises(UserError, match='"Time" seems to hold times'):
        read(tmp_path, "video,Behavior,Time,Status", "a,sit,1,START", "a,sit,5,STOP")


@pytest.mark.parametrize(
    ("titles", "cells", "message"),
    [
        ("start,end", "00:01:12:05,00:01:40:10", "is a timecode"),
        ("start,end", "00:01:72,00:02:00", "should be a time in seconds"),
        ("start_frame,end_frame", "5,9", "frame numbers, so they need the rate"),
        ("time,duration", "4.5,2", '"time" seems to hold times'),
        ("time,t2", "4.5,9", '"t2" seems to hold times'),
        ("t1,t2", "4,9", '"t1" seems to hold times'),
        ("segment", "4.5-9", '"segment" seems to hold times'),
        ("wann", "0:04.5", '"wann" seems to hold times'),
        ("In,Out", "4,9", '"In" seems to hold times'),
        ("clip_start,action_start,end", "1,2,3", "any of clip_start, action_start could be the start"),
        ("start (hh:mm),end (hh:mm)", "01:30,02:15", "would be misread"),
        ("xmin,xmax", "1.5,3", '"xmin" seems to hold times'),
        ("is_valid", "True", "may mark the validation split, or usable samples"),
        ("fold", "3", '"fold" seems to divide the samples'),
        ("split", "tset", 'the split "tset" is not train, validation or test. Did you mean "test"?'),
        ("split", "holdout", 'the split "holdout" is not'),
    ],
)
def test_what_is_not_understood_is_refused(tmp_path, titles, cells, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read(tmp_path, f"video,label,{titles}", f"a,sit,{cells}")


def test_columns_of_other_things_are_passed_over(tmp_path):
    titles = "duration,num_frames,date,recorded time,subject_age,notes,upload_timestamp,segment"
    entry = read(tmp_path, f"video,label,{titles}", "a,sit,0:10,250,2026-01-31,10:30,34,from left,1700000000,2")[0]
    assert (entry.segment, entry.groups, entry.split) == (None, set(), None)


@pytest.mark.parametrize(("timecode", "frames"), [("00:01:00;02", 1800), ("00:10:00;00", 17982), ("00:01:00:00", 1800)])
def test_timecodes_at_29_97(tmp_path, timecode, frames):
    entry = read(tmp_path, "video,label,start,end", f"a,sit,0,{timecode}", fps=30000 / 1001)[0]
    assert entry.segment[1] == pytest.approx(frames * 1.001 / 30)


def test_the_config_says_which_column_is_which(tmp_path):
    columns = {"Verb": "label", "who": "group", "time": "ignore"}
    entry = read(tmp_path, "video,verb,noun,who,time", "a,open,door,ann,3", columns=columns)[0]
    assert (entry.label, entry.group, entry.segment) == ("open", "ann", None)


def test_a_misspelt_title_in_the_config_is_refused(tmp_path):
    with pytest.raises(UserError, match='no column "woh" for the group'):
        read(tmp_path, "video,label,who", "a,sit,ann", columns={"woh": "group"})


def test_the_user_is_told_how_each_column_was_read(tmp_path):
    notes = []
    read(tmp_path, "File,Behavior,Start (ms),Stop (ms),coder", "a,sit,1,2,x", notes=notes)
    assert notes == [
        'labels.csv: read "File" as the video, "Behavior" as the label, "Start (ms)" as the start in milliseconds, '
        '"Stop (ms)" as the end in milliseconds. Not used: "coder".'
    ]


@pytest.mark.parametrize("title", ["subject_id", "Participant", "personID", "Actor no.", "speaker", "patient_code"])
def test_people_are_groups(tmp_path, title):
    entries = read(tmp_path, f"video,label,{title}", "a,sit,p1", "b,sit,p2", "c,run,p1")
    assert group_numbers(entries).tolist() == [0, 1, 0]


def test_a_person_links_two_groups(tmp_path):
    entries = read(tmp_path, "video,label,group,subject", "a,sit,1,2", "b,sit,2,2", "c,sit,3,1", "d,sit,3,7")
    assert group_numbers(entries).tolist() == [0, 0, 1, 1]


def test_a_video_of_two_people_is_in_the_groups_of_both(tmp_path):
    rows = "a,sit,ann,1,2", "a,run,bo,2,3", "b,sit,bo,1,2", "c,sit,cy,1,2"
    assert group_numbers(read(tmp_path, "video,label,subject,start,end", *rows)).tolist() == [0, 0, 0, 1]


def test_people_who_are_in_every_video_are_no_groups_and_that_is_said(tmp_path):
    notes = []
    entries = read(tmp_path, "video,label,subject", "a,sit,ann", "b,run,ann", notes=notes)
    assert group_numbers(entries).tolist() == [0, 1]
    assert '"subject" links all videos' in notes[0]


@pytest.mark.parametrize(
    ("title", "cells"),
    [("phase", "Training test"), ("data_split", "train test"), ("is_train", "1 0"), ("isTest", "False True")],
)
def test_splits_under_other_titles_are_used(tmp_path, title, cells):
    first, second = cells.split()
    entries = read(tmp_path, f"video,label,{title}", f"a,sit,{first}", f"b,sit,{second}")
    assert [entry.split for entry in entries] == ["train", "test"]


def test_a_column_for_each_split(tmp_path):
    entries = read(tmp_path, "video,label,is_train,is_val,is_test", "a,sit,1,0,0", "b,sit,0,1,0", "c,sit,0,0,1")
    assert [entry.split for entry in entries] == ["train", "validation", "test"]


def test_splits_of_other_names_under_another_title_are_refused(tmp_path):
    with pytest.raises(UserError, match='the split "publictest"'):
        read(tmp_path, "video,label,Usage", "a,sit,Training", "b,sit,PublicTest")


def test_what_someone_is_does_not_join_people(tmp_path):
    entries = read(tmp_path, "video,label,subject,animal", "a,sit,1,dog", "b,sit,2,dog", "c,sit,3,cat")
    assert group_numbers(entries).tolist() == [0, 1, 2]


def test_splits_of_the_users_own_may_be_named(tmp_path):
    entries = read(
        tmp_path, "video,label,split", "a,sit,day1", "b,sit,day2", "c,sit,day3", named_splits={"day1", "day2"}
    )
    assert [entry.split for entry in entries] == ["day1", "day2", "day3"]


def test_a_typo_among_named_splits_is_refused(tmp_path):
    rows = [f"v{n},sit,{'holdot' if n == 3 else 'holdout'}" for n in range(9)]
    with pytest.raises(UserError, match=':5: the split "holdot"'):
        read(tmp_path, "video,label,split", *rows, named_splits={"holdout"})


def write_files(tmp_path, **contents):
    for name, text in contents.items():
        (tmp_path / f"{name}.txt").write_text(text)
    return [f"{name}.txt" for name in contents]


def test_longer_file_names_give_splits(tmp_path):
    files = write_files(tmp_path, EPIC_100_train="video,label\na,sit", EPIC_100_validate="video,label\nb,sit")
    assert [entry.split for entry in read_entries(files, tmp_path, (), False)] == ["train", "validation"]


def test_a_file_without_a_split_beside_one_with_is_refused(tmp_path):
    files = write_files(tmp_path, train="video,label\na,sit", tset="video,label\nb,sit")
    with pytest.raises(UserError, match=r"tset\.txt:2: this has no split"):
        read_entries(files, tmp_path, (), False)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("my clips/a 1.mp4 3", ("my clips/a 1.mp4", "3")),
        ("a.MP4,brush hair", ("a.MP4", "brush hair")),
        ("a\t12", ("a", "12")),
    ],
)
def test_lists_without_a_header(tmp_path, line, expected):
    assert [(entry.video, entry.label) for entry in read(tmp_path, line)] == [expected]


@pytest.mark.parametrize("line", ["frames/a 250 3", "a.mp4,sit,1.5,3", "a.mp4 sit 1.5 3", "a.mp4\tsit\tann"])
def test_a_list_with_more_columns_needs_a_header(tmp_path, line):
    with pytest.raises(UserError, match="Add a header row"):
        read(tmp_path, line)


@pytest.mark.parametrize(
    ("cells", "has_class_lists", "classes"),
    [
        (["walk, fast", "walk, slow"], False, {"walk, fast", "walk, slow"}),
        (["sit, read", "sit", "read"], True, {"sit", "read"}),
        (["sit,read"], False, {"sit", "read"}),
        (["push it, but fail; sit", "sit"], True, {"push it, but fail", "sit"}),
    ],
)
def test_a_comma_may_be_part_of_a_class(tmp_path, cells, has_class_lists, classes):
    rows = [f'v{number},"{cell}"' for number, cell in enumerate(cells)]
    assert {entry.label for entry in read(tmp_path, "video,label", *rows, has_class_lists=has_class_lists)} == classes


NTU_SAMPLES = {name: name for name in ("S001C001P001R001A001_rgb", "S001C002P005R002A008_rgb")}


def test_ntu_leaves_out_the_listed_samples(tmp_path):
    files = write_files(tmp_path, missing="Some samples are bad.\nIgnore them.\n\nS001C002P005R002A008\n")
    labels = load_labels(["ntu60_xsub", *files], tmp_path, NTU_SAMPLES)
    assert [entry.split for entry in labels.entries] == ["train", "unused"]
    assert labels.notes == []


def test_ntu_says_when_the_list_is_absent(tmp_path):
    assert "NTU_RGBD120_samples_with_missing" in load_labels(["ntu120_xsub"], tmp_path, NTU_SAMPLES).notes[0]


def test_a_first_line_without_a_class_is_no_title(tmp_path):
    with pytest.raises(UserError, match=":1: expected a video and then its class"):
        read(tmp_path, "a.mp4,", "b.mp4,1", "c.mp4,2")
