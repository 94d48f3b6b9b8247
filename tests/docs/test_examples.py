"""The manual's examples, as they are written. A block marked `text` needs something that a test cannot have."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from reelmill.config.json_schema import json_schema
from reelmill.demo.figures import write_clip
from tests.project import FLOW, FRAMES, Project
from tests.videos import drifting

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"])
# What the pages take for granted.
GIVEN = """
import numpy as np, torch
grey, clips = np.zeros((3, 32, 32), np.uint8), torch.zeros(1, 3, 16, 32, 32)
scores = validation_scores = np.random.default_rng(0).dirichlet([1, 1, 1], (2, 30))
validation_classes = scores[0].argmax(axis=1)
"""


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages and "pip install" not in code]


def run_page(page, project, weights):
    """Its Python blocks are one script, which runs after its commands."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for _, code in blocks(page, "sh"):
        options = {"cwd": project.folder, "env": os.environ | {"PATH": path}, "capture_output": True, "text": True}
        result = subprocess.run(["sh", "-ec", code], timeout=600, **options)
        assert result.returncode == 0, code + result.stderr
    if script := "".join(code for _, code in blocks(page, "python")):
        project.python("-c", GIVEN + script.replace("i3d.rgb_kinetics400", weights))


def test_the_tutorial(project):
    for number, action in enumerate(["jump", "wave"] * 6):
        write_clip(project.folder / f"videos/{action}/{number // 2:02}.mp4", action, seed=number)
    project.config.write_text(blocks(ROOT / "docs/tutorial.md", "yaml")[0][1])
    run_page(ROOT / "docs/tutorial.md", project, "")
    assert (project.folder / "views/jump_05.html").exists()
    assert (project.folder / "exported/fine/wave/00.npy").exists()
    assert project.json("predict", "actions", "videos/wave/04.mp4")["predictions"]["04"]["label"] == "wave"


@pytest.fixture(scope="module")
def extracted(tmp_path_factory, seeded_weights):
    project = Project(tmp_path_factory.mktemp("docs"))
    for number in range(1, 13):
        project.add(
            f"{'fight/fi' if number % 2 else 'calm/ca'}{number:03}.mp4", drifting(33, (number % 2, 1), seed=number)
        )
    shutil.copy(project.folder / "videos/fight/fi001.mp4", project.folder / "new.mp4")
    (project.folder / "annotations").mkdir()
    (project.folder / "annotations/Dive_test.txt").write_text("a 1 2\n")
    results = {"a": [{"label": "Dive", "score": 1, "segment": [1, 2]}]}
    (project.folder / "predictions.json").write_text(json.dumps({"results": results}))
    i3d = {
        f"{name}_i3d": {"op": "i3d", "input": kind, "weights": seeded_weights[kind], "size": 32}
        for name, kind in (("rgb", "frames"), ("flow", "flow"))
    }
    experiments = {"late": {"inputs": list(i3d), "fusion": "mean"}}
    project.configure({"frames": FRAMES, "flow": FLOW, **i3d}, experiments=experiments).run()
    return project


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "sh", "python") and page.stem != "tutorial"],
    ids=lambda page: page.stem,
)
def test_commands_and_scripts(page, extracted, seeded_weights, tmp_path):
    run_page(page, Project(shutil.copytree(extracted.folder, tmp_path / "copy")), seeded_weights["frames"])


def test_configs_fit_the_schema():
    schema = json_schema()
    examples = [code for page in PAGES for _, code in blocks(page, "yaml")]
    assert len(examples) > 3
    for code in examples:
        jsonschema.validate({"stages": {}} | yaml.safe_load(code), schema)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if heading else []
        assert not heading or heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
