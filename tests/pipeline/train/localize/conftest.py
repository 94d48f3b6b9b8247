import json
import shutil

import numpy as np
import pytest

from tests.pipeline.train.localize.recordings import CLASSES, STAGES
from tests.project import Project


@pytest.fixture(scope="session")
def extracted(tmp_path_factory):
    """Recordings of noise, in which an action raises its own channel. Every eighth has none."""
    project = Project(tmp_path_factory.mktemp("recordings"))
    random = np.random.default_rng(0)
    database = {}
    for number in range(64):
        seconds = int(random.integers(16, 30))
        labels = [number % 3, number // 3 % 3][: 0 if number % 8 == 0 else 1 + number % 2]
        starts = [int(random.integers(1, 4)) + 8 * index for index in range(len(labels))]
        for name, stage in STAGES.items():
            rows = random.normal(0, 0.3, (seconds * stage["rate"], 5))
            for label, start in zip(labels, starts, strict=True):
                rows[start * stage["rate"] : (start + 4) * stage["rate"], label] += 1.5
            (project.folder / name).mkdir(exist_ok=True)
            np.save(project.folder / name / f"r{number}", rows)
        annotations = [
            {"label": CLASSES[c], "segment": [start, start + 4]} for c, start in zip(labels, starts, strict=True)
        ]
        database[f"r{number}"] = {"subset": "training" if number < 48 else "validation", "annotations": annotations}
    (project.folder / "labels.json").write_text(json.dumps({"database": database}))
    project.configure(STAGES).run()
    return project


@pytest.fixture
def recordings(extracted, tmp_path):
    return Project(shutil.copytree(extracted.folder, tmp_path / "copy"))
