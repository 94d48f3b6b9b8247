import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import reelmill
from reelmill import UserError
from reelmill.config.json_schema import json_schema
from reelmill.presets import FOLDER, PRESETS

ROOT = Path(__file__).parents[3]
VALIDATOR = jsonschema.Draft202012Validator(json_schema())


@pytest.mark.parametrize("preset", PRESETS)
def test_init_writes_each_preset_whole_with_its_schema(tmp_path, preset):
    config = reelmill.Project.init(preset=preset, path=tmp_path / "stages.yaml").config
    heading, text = config.path.read_text().split("\n", 1)
    assert text == (FOLDER / f"{preset}.yaml").read_text()
    jsonschema.validate(yaml.safe_load(text), json.loads((tmp_path / heading.partition("$schema=")[2]).read_text()))


def test_the_shipped_files_are_current():
    assert (ROOT / "stages.yaml").read_text().split("\n", 1)[1] == (FOLDER / "two_stream.yaml").read_text()
    published = json.loads((ROOT / "docs/stages.schema.json").read_text())
    assert published == json_schema(), "run: reelmill schema > docs/stages.schema.json"
    for path in (*ROOT.glob("benchmarks/*.yaml"), *ROOT.glob("docs/examples/*.yaml")):
        VALIDATOR.validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    "mistake",
    [
        "stages: {a: {op: i3d, input: b, weights: c, strid: 4}}",
        "stages: {a: {op: tvl1}}",
        "stages: {a: {op: decoder}}",
        "stages: {a: {op: decode, short_side: 2}}",
        "{stages: {}, experiments: {a: {inputs: b, fusion: average}}}",
        "{stages: {}, experiments: {a: {inputs: b, model: rpn}}}",
        "{stages: {}, run: {device: gpu}}",
    ],
)
def test_the_schema_finds_mistakes(mistake):
    assert not VALIDATOR.is_valid(yaml.safe_load(mistake))


def test_init_writes_overrides_in_and_keeps_the_comments(project):
    options = "--preset HMDB51 --set stages.frames.fps=25/2 --set run.workers=2 --set labels= --set store='no'"
    project.command("init", "my: clips.zip", *options.split())
    config = reelmill.Project(project.config).config
    assert (config.videos, config.labels, config.run.workers, config.store.name) == (["my: clips.zip"], [], 2, "no")
    assert config.stages["frames"].operator.fps == 12.5
    assert "# Its clips are short" in project.config.read_text()
    assert "was not written" in project.command("init", status=2).stderr


def test_an_override_changes_one_stage_even_behind_an_anchor(project):
    project.config.write_text("stages:\n  a: &same {op: decode, fps: 5}\n  b: *same\n")
    stages = reelmill.Project(project.config, {"stages.a.fps": 10}).config.stages
    assert [stage.operator.fps for stage in stages.values()] == [10, 5]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stages.flow.warp=1", '--set stages.flow.warp is not a setting of tvl1. Did you mean "warps"'),
        ("stages.flo.warps=1", 'there is no "flo" in stages. Did you mean "flow"'),
        ("stages.flow.warps", "needs a key and a value"),
        ("videos.x=1", "videos holds no settings"),
        ("stages.flow.warps=", "would remove a setting"),
        ("videos=[", "not valid YAML"),
    ],
)
def test_a_wrong_override_is_named_and_nothing_is_written(tmp_path, override, message):
    with pytest.raises(UserError, match=message):
        reelmill.Project.init(path=tmp_path / "stages.yaml", set=[override])
    assert not list(tmp_path.iterdir())
