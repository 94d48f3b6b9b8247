import shutil
from pathlib import Path

import numpy as np
import pytest

import reelmill
from reelmill import UserError
from tests.project import FRAMES
from tests.videos import drifting

PLUGIN = """
from reelmill.operators import Settings, Transform

GAIN = 1


class Inner(Settings):
    offset: int = 0


class MeanRGBValue(Transform):
    version = 1
    takes = ("frames",)
    gives = "features"

    inner: Inner = Inner()

    def setup(self, device, weights):
        return lambda windows: GAIN * windows.stack().mean(axis=(1, 2, 3)) + self.inner.offset
"""
STAGES = {"frames": FRAMES, "mean": {"op": "mean_rgb_value", "input": "frames", "inner": {"offset": 1000}}}


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "my_ops.py").write_text(PLUGIN)
    return path


def test_it_reaches_rays_workers_and_an_edit_serves_no_stale_rows(project, plugin):
    for number in range(12):
        project.add(
            f"{'dark' if number % 2 else 'light'}/{number}.mp4", drifting(3, seed=number) // (1 + 3 * (number % 2))
        )
    project.configure(STAGES, experiments={"it": {"inputs": "mean"}})
    assert "add --plugin FILE.py" in project.command("run", status=2).stderr
    assert project.json("run", "--train", "--plugin", plugin)["train"]["it"]["accuracy"] == 100
    calls = reelmill.Project(project.config, plugins=[plugin])
    first = calls.open()["mean"]["dark/1"].data
    assert calls.predict("it", project.folder / "videos/dark/1.mp4")["predictions"]["1"]["label"] == "dark"
    assert reelmill.Project(project.config, plugins=shutil.copy(plugin, project.folder)).run().cached == 12

    plugin.write_text(PLUGIN.replace("GAIN = 1", "GAIN = 2"))
    assert calls.run(inline=True).computed == 12
    assert np.allclose(calls.open()["mean"]["dark/1"].data - 1000, 2 * (first - 1000))
    with pytest.raises(UserError, match="its weights or operator changed"):
        calls.predict("it", project.folder / "videos/dark/1.mp4")


def test_the_documented_example_works_as_a_plugin():
    stages = {"frames": FRAMES, "light": {"op": "brightness", "input": "frames"}}
    example = Path(__file__).parents[2] / "docs/examples/brightness.py"
    dark, light = (
        reelmill.extract(np.full((20, 16, 16, 3), value, np.uint8), stages=stages, fps=25, plugins=example)["light"]
        for value in (50, 200)
    )
    assert light.data.max() == pytest.approx(4 * dark.data.max())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("GAIN = 1", "GAIN = (", r"my_ops.py:\d+: SyntaxError"),
        ("GAIN = 1", "import nothing_of_the_kind", "my_ops.py:4: ModuleNotFoundError"),
        ("version = 1", "", "MeanRGBValue lacks `version`"),
        ("def setup", "def set_up", "lacks `setup`"),
        ("MeanRGBValue", "Decode", 'there is an operator "decode" already'),
        (PLUGIN, "", "holds no operator"),
    ],
)
def test_a_faulty_plugin_is_explained(project, plugin, old, new, message):
    plugin.write_text(PLUGIN.replace(old, new))
    with pytest.raises(UserError, match=message):
        reelmill.Project(project.configure(STAGES).config, plugins=plugin).plan()
