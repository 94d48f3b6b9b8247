import re

import pytest

from reelmill import UserError
from reelmill.labels import load_labels

SAMPLES = {"cat/1": "cat/1.mp4", "cat/2": "cat/2.mp4", "dog/1": "dog/1.avi"}
CLEAN = "video,label,group,split\ncat/1.mp4,sit,a,train\ncat/2.mp4,sit,b,test\ndog/1.avi,run,c,train\n"


def load(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    return load_labels(["labels.csv"], tmp_path, SAMPLES, **options)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (",", ";"),
        (",", "\t"),
        (",", " , "),
        ("\n", "\r\n"),
        ("\n", "\n,,,\n\n"),
        ("\n", ",,\n"),
        ("video,", "\ufeffVideo,"),
        ("video,label", "My study, 2026\n\nFile name,CLASS"),
        ("train", "Training"),
        ("sit,b", "SIT,b"),
        ("/", "\\"),
        ("cat/", "C:\\data\\Cat\\"),
        ("cat/2.mp4", '"2"'),
        (".avi", ".mp4"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, old, new):
    assert [(e.video, e.label, e.group, e.split) for e in load(tmp_path, CLEAN.replace(old, new)).entries] == [
        ("cat/1", "sit", "a", "train"),
        ("cat/2", "sit", "b", "test"),
        ("dog/1", "run", "c", "train"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label", "thing", "no header row with the columns video and label"),
        ("group", "label", ':1: two columns are called "label"'),
        ("dog/1.avi", "1", ':4: "1" could be any of cat/1, dog/1'),
        ("sit,b", ",b", ":3: the label is empty"),
        ("sit,b", "sit,down,b", ":3: there are more cells than columns"),
        ("sit,b", '"sit,b', ":3: unexpected end of data"),
        ("cat/2", "cat/1", ':3: "cat/1" is listed differently at'),
        ("sit,b", "s_it,b", 'is the class "s_it" the same as "sit"'),
        ("sit,b", "7,b", 'The split "test" numbers its classes, and "train" names them'),
        ("sit,b", "sit;run,b", "holds several classes"),
        ("c,train\n", 'c,train,"blurry\n', ":4: unexpected end of data. Is a closing quote missing?"),
        ("/", "/x", "names none of the samples"),
    ],
)
def test_an_ambiguous_file_names_the_cause(tmp_path, old, new, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(tmp_path, CLEAN.replace(old, new))


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(UserError, match="Save it as UTF-8"):
        load(tmp_path, CLEAN, "utf-16")


def test_a_label_never_lands_on_a_namesake_in_another_folder(tmp_path):
    assert [entry.video for entry in load(tmp_path, CLEAN + "dog/2.mp4,run,c,test\n").unmatched] == ["dog/2.mp4"]


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["cat/1", "dog/1"], [("cat", None, None), ("dog", None, None)]),
        (["all/Test/cat/1", "all/train/dog/1"], [("cat", None, "test"), ("dog", None, "train")]),
        (["cat/val/1", "dog/train/p3/1"], [("cat", None, "validation"), ("dog", "p3", "train")]),
        (["train_set/cat/1", "test_set/dog/1"], [("dog", None, "test"), ("cat", None, "train")]),
        (["invalid/1", "valid/1"], [("invalid", None, None), ("valid", None, None)]),
        (["A/v_A_g01_c02", "B/v_B_g03_c01"], [("A", "v_A_g01", None), ("B", "v_B_g03", None)]),
    ],
)
def test_folders_give_classes_groups_and_splits(ids, expected):
    assert [
        (e.label, e.group, e.split) for e in load_labels([], None, {name: name for name in ids}).entries
    ] == expected


def test_a_video_outside_the_class_folders_is_named():
    with pytest.raises(UserError, match='"stray" has no folder that tells its class'):
        load_labels([], None, SAMPLES | {"stray": "stray.mp4"})


def test_several_labels_share_a_cell_or_repeat_a_row(tmp_path):
    text = "video,label\ncat/1,sit; Purr\ncat/2,\ndog/1,sit\ndog/1,purr\n"
    assert load(tmp_path, text, multi_label=True).classes == {
        "cat/1": {"sit", "Purr"},
        "cat/2": set(),
        "dog/1": {"sit", "Purr"},
    }


def test_files_that_are_called_after_splits_give_them(tmp_path):
    for name, row in (("train.csv", "cat/1,sit,x"), ("test_labels.csv", "cat/2,sit,y")):
        (tmp_path / name).write_text(f"video,label,youtube_id\n{row}")
    assert [e.split for e in load_labels(["train.csv", "test_labels.csv"], tmp_path, SAMPLES).entries] == [
        "train",
        "test",
    ]
