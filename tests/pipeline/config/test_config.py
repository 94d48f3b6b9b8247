import re

import pytest

from reelmill import UserError
from reelmill.config import load_config

GOOD = """\
videos: videos
stages:
  frames: {op: decode, fps: 25, store: false}
  flow: {op: tvl1, input: frames}
  rgb: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, stride: 16}
  motion: {op: flow_histogram, input: flow}
experiments:
  both: {inputs: [rgb, motion], fusion: mean}
"""
BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)
)


def load(tmp_path, text):
    (tmp_path / "stages.yaml").write_text(text)
    return load_config(tmp_path / "stages.yaml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stride", "strid", 'stages.yaml:5: stages.rgb.strid is not a setting of i3d. Did you mean "stride"?'),
        ("videos:", "video:", ':1: video is not a setting of this file. Did you mean "videos"?'),
        ("op: tvl1", "op: tvl", ':4: stages.flow.op names no operator: "tvl". Did you mean "tvl1"?'),
        ("op: tvl1, ", "", "stages.flow.op is missing"),
        ("stride: 16", "stride: many", ":5: stages.rgb.stride should be a valid integer, not 'many'"),
        ("stride: 16", "stride: true", "should be a valid integer, not True"),
        ("stride: 16", "stride: 0", "stride should be greater than or equal to 1, not 0"),
        ("stride: 16", "window: 1", "window should be greater than or equal to 9, not 1"),
        ("fps: 25", "fps: 0", "fps should be above 0"),
        ("fps: 25", "fps: .nan", "fps should be a number or a ratio"),
        ("fps: 25", "input: flow", "makes a cycle"),
        ("op: tvl1", "op: tvl1, scale_step: 2", "scale_step should be between 0 and 1, not 2.0"),
        ("input: flow", "input: flo", 'stages.motion.input names no stage: "flo". Did you mean "flow"?'),
        ("input: flow", "input: frames", "gives frames, but flow_histogram needs flow"),
        (", input: flow", "", "stages.motion.input is missing"),
        ("i3d.rgb", "i3d.flow", "i3d.flow_kinetics400 was trained on flow"),
        ("  motion:", "  flow:", "stages.flow appears again on line 6"),
        ("[rgb, motion]", "[rgb, flow]", 'needs features, but "flow" gives flow'),
        ("fusion: mean", "fusion: meen", 'Did you mean "mean"?'),
        ("fusion: mean", "folds: subjects", "folds should be `groups`, or a number from 2 to 200"),
        ("fusion: mean", "folds: 1", "folds should be `groups`"),
        ("fusion: mean", "folds: 5, test_split: val", "has no use with `folds`"),
        ("fusion: mean", "width: 30", "width should be a multiple of 4"),
        ("fusion: mean", "search: {learningrate: [1]}", 'Did you mean "learning_rate"?'),
        ("fusion: mean", "search: {dropout: [0, 2]}", "search.dropout should be less than 1, not 2"),
        ("fusion: mean", "search: {dropout: 0.1}", "search.dropout should be a valid list"),
        ("fusion: mean", "search: {dropout: []}", "lists no value"),
        ("fusion: mean", "search: {encoder: [tcn, lstn]}", 'Did you mean "lstm"?'),
        ("fusion: mean", "epochs: 3, search: {epochs: [4]}", "is also set outside `search`"),
        ("fusion: mean", f"search: {{epochs: {list(range(1, 202))}}}", "has 201 combinations"),
        ("fusion: mean", "fusion: mean, test_split: Train", "is the training split"),
        ("fusion: mean", "fusion: mean, encoder: {rgb: lstn}", 'Did you mean "lstm"?'),
        ("[rgb, motion]", "[rgb, both]", "not one model of stages"),
        ("both:", "../both:", "cannot name a folder"),
        ("  flow:", "\tflow:", ":4: not valid YAML"),
        ("videos: videos", "videos: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (GOOD, "", "should hold settings"),
        (GOOD, BOMB, "expands to over"),
        (GOOD, "a: " + "[" * 5000, "nested more than"),
    ],
    ids=lambda text: text[:24],
)
def test_a_fault_is_refused_with_its_place(tmp_path, old, new, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(tmp_path, GOOD.replace(old, new))


def test_every_stages_fault_is_told_at_once(tmp_path):
    with pytest.raises(UserError) as caught:
        load(tmp_path, GOOD.replace("fps", "fsp").replace("stride", "strid"))
    assert [line.split(":")[1] for line in str(caught.value).splitlines()] == ["3", "5"]


def test_windows_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    assert load(tmp_path, "\ufeff" + GOOD.replace("\n", "\r\n")) == load(tmp_path, GOOD)


def test_no_break_spaces_and_windows_paths_change_nothing(tmp_path):
    assert load(tmp_path, GOOD.replace(": ", ":\xa0").replace("\n ", "\n\xa0")) == load(tmp_path, GOOD)
    assert load(tmp_path, "store: cache\\mine\nstages: {a: {op: decode}}").store == tmp_path / "cache/mine"


def test_inputs_come_first_and_numbers_may_have_exponents(tmp_path):
    config = load(tmp_path, "stages:\n  no: {op: tvl1, input: '2024', epsilon: 1e-2}\n  2024: {op: decode}\n")
    assert list(config.stages) == ["2024", "no"]
    assert config.stages["no"].operator.epsilon == 0.01
