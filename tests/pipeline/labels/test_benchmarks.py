import shutil
from collections import Counter
from itertools import product

import pytest

from reelmill import UserError
from reelmill.labels import hmdb51, kinetics, load_labels, ucf101


def splits(entries):
    return Counter(entry.split for entry in entries)


def test_ucf101_has_its_official_splits(data, tmp_path):
    folder = data / "label_formats/ucf101"
    entries = list(ucf101.read(folder))
    assert splits(entries) == {"train": 9537, "test": 3783}
    assert len({entry.label for entry in entries}) == 101
    assert not {e.group for e in entries if e.split == "train"} & {e.group for e in entries if e.split == "test"}
    flat = {"v_HandStandPushups_g01_c01": "v_HandStandPushups_g01_c01.mp4"}
    assert load_labels(["testlist01.txt"], folder, flat).classes == {next(iter(flat)): {"HandstandPushups"}}

    copy = shutil.copytree(folder, tmp_path / "lists", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    (copy / "trainlist01.txt").write_text("ApplyEyeMakeup/v_ApplyEyeMakeup_g08_c01.avi 0")
    with pytest.raises(UserError, match="has the number 0 here, and 1 elsewhere"):
        list(ucf101.read(copy))
    (copy / "trainlist02.txt").touch()
    with pytest.raises(UserError, match="holds the splits 01, 02"):
        list(ucf101.read(copy))


def test_hmdb51_has_its_official_splits(data):
    entries = list(hmdb51.read(data / "label_formats/hmdb51/*_test_split1.txt"))
    assert splits(entries) == {"train": 3570, "test": 1530, "unused": 1666}
    assert len({entry.label for entry in entries}) == 51
    assert len({entry.group for entry in entries}) < 3000
    assert not {e.group for e in entries if e.split == "train"} & {e.group for e in entries if e.split == "test"}


def test_kinetics_clips_match_with_or_without_their_times(data):
    folder = data / "label_formats/kinetics"
    first, second, *rest = kinetics.read(folder / "kinetics-400_val.csv")
    names = [f"{first.label}/{first.video}", second.group]
    labels = load_labels(["kinetics-400_val.csv"], folder, {name: f"{name}.mp4" for name in names})
    assert labels.classes == {names[0]: {first.label}, names[1]: {second.label}}
    assert splits(labels.unmatched) == {"validation": len(rest)}


@pytest.mark.parametrize(
    ("protocol", "trains"),
    [
        ("ntu60_xsub", lambda s, c, p: p in (1, 38, 45)),
        ("ntu60_xview", lambda s, c, p: c in (2, 3)),
        ("ntu120_xsub", lambda s, c, p: p in (1, 38, 45)),
        ("ntu120_xset", lambda s, c, p: s == 2),
    ],
)
def test_each_ntu_protocol_splits_by_the_samples_names(protocol, trains):
    cases = {
        f"S{s:03}C{c:03}P{p:03}R001A{a:03}_rgb": (s, c, p)
        for s, c, p, a in product((1, 2), (1, 2, 3), (1, 3, 38, 45), (60, 61))
    }
    entries = load_labels([protocol], None, {name: name for name in cases}).entries
    assert {entry.label for entry in entries} == ({"A060"} if "60" in protocol else {"A060", "A061"})
    assert all((entry.split == "train") == trains(*cases[entry.video]) for entry in entries)
