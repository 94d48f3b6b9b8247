import shutil
from pathlib import Path

import numpy as np
import pytest

from reelmill.operators import Transform, installed_operators
from tests.project import FRAMES

DOCS = Path(__file__).parents[2] / "docs"


def test_the_documented_third_party_operator_works_through_an_entry_point(project):
    project.install(brightness="brightness:Brightness")
    shutil.copy(DOCS / "examples/brightness.py", project.folder / "site")
    project.add("a.mp4", np.full((9, 16, 16, 3), (51, 102, 255), np.uint8))
    project.configure({"frames": FRAMES, "colour": {"op": "brightness", "input": "frames", "window": 4}})
    assert project.json("run")["computed"] == 1
    script = "import reelmill; print((reelmill.open()['colour']['a'].data * 10).round().tolist())"
    assert project.python("-c", script).stdout == "[[2.0, 4.0, 10.0], [2.0, 4.0, 10.0]]\n"


def test_every_operator_and_setting_is_in_the_reference():
    text = (DOCS / "operators.md").read_text()
    for name, entry in installed_operators().items():
        assert f"## `{name}`" in text
        for setting, field in entry.load().model_fields.items():
            assert f"`{field.alias or setting}`" in text, f"{name}.{setting}"


class Weighing(Transform):
    version = 1
    takes = ("arrays",)
    gives = "features"
    weights: list[float] | str = [1.0]
    path: int = 0

    def setup(self, device, weights):
        return lambda windows: windows.stack()[:, 0]


@pytest.mark.parametrize("change", [{"weights": [2.0]}, {"weights": "even"}, {"path": 1}])
def test_a_setting_enters_the_key_whatever_it_is_called(change):
    assert Weighing(**change).parameters() != Weighing().parameters()
