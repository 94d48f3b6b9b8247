"""Each part of RPN, on made-up features that are built to need it: python -m benchmarks.rpn_parts [PROBLEM...]

`suppression` is off, so that the model is the paper's.
"""

import sys
import tempfile
from dataclasses import dataclass

import numpy as np

import reelmill
from tests.project import Project

CLASSES = 6
WIDTH = 32
ROWS = 64
VIDEOS = {"train": 96, "test": 96}
PAPER = {"suppression": 0.0}


@dataclass(frozen=True)
class Problem:
    # The change whose effect is measured. None compares with `mil`.
    without: dict | None
    actions_a_video: int = 1
    action_rows: int = 10
    # Every second class is rare in training, looks like the one before it, and shares its videos.
    has_rare_twins: bool = False
    # How far each test video's actions lie from their class's usual look, in lengths of that look.
    shift: float = 0.0
    # Stretches of background with a look of their own, which no label names.
    distractions: int = 0
    # In place of the background, the video shows one of the first two classes, as a posture would.
    has_long_action: bool = False


PROBLEMS = {
    "one class a video": Problem(None),
    "three classes a video": Problem(None, actions_a_video=3),
    "a short action amid a long one": Problem(None, action_rows=4, has_long_action=True),
    "attention": Problem({"attention": False}, action_rows=4),
    "clustering": Problem({"clustering": 0.0}),
    "graph": Problem({"co_occurrence": False}, has_rare_twins=True),
    "weighting": Problem({"similarity_weighting": False}, distractions=2),
    "prototype update": Problem({"prototype_updates": 0}, shift=1.0, distractions=2),
}


def classes_of(problem, split, number, random):
    if problem.has_long_action:
        return [random.integers(2, CLASSES)]
    if not problem.has_rare_twins:
        return random.choice(CLASSES, problem.actions_a_video, replace=False)
    common = 2 * (number % (CLASSES // 2))
    has_twin = split == "test" or number < CLASSES
    return [common, common + 1] if has_twin else [common]


def write_problem(project, problem):
    random = np.random.default_rng(0)
    looks = random.normal(0, 0.5, (CLASSES, WIDTH))
    if problem.has_rare_twins:
        looks[1::2] = 0.7 * (looks[::2] + looks[1::2])
    arrays = {}
    lines = ["video,label,start,end,split"]
    for split, count in VIDEOS.items():
        for number in range(count):
            rows = arrays[f"{split}{number}"] = random.normal(0, 1, (ROWS, WIDTH))
            starts = iter(16 * random.permutation(ROWS // 16) + random.integers(1, 6, ROWS // 16))
            for label, start in zip(classes_of(problem, split, number, random), starts, strict=False):
                shift = random.normal(0, 0.5 * problem.shift, WIDTH) * (split == "test")
                rows[start : start + problem.action_rows] += looks[label] + shift
                lines.append(f"{split}{number},c{label},{start},{start + problem.action_rows},{split}")
            if problem.has_long_action:
                for first, last in ((0, start), (start + problem.action_rows, ROWS)):
                    rows[first:last] += looks[number % 2]
                    lines.append(f"{split}{number},c{number % 2},{first},{last},{split}")
            for _, start in zip(range(problem.distractions), starts, strict=False):
                rows[start : start + problem.action_rows] += random.normal(0, 0.5, WIDTH)
    np.savez(project.folder / "rows.npz", **arrays)
    (project.folder / "labels.csv").write_text("\n".join(lines))


for name in sys.argv[1:] or PROBLEMS:
    problem = PROBLEMS[name]
    common = {"task": "localize", "inputs": ["rows"], "seeds": 3}
    experiments = {"paper": common | {"model": "rpn", "rpn": PAPER}}
    if problem.without:
        experiments["without"] = common | {"model": "rpn", "rpn": PAPER | problem.without}
    else:
        experiments["mil"] = common | {"model": "mil"}
        experiments["with_suppression"] = common | {"model": "rpn"}
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        write_problem(project, problem)
        stages = {"rows": {"op": "arrays", "path": "rows.npz", "rate": 1}}
        project.configure(stages, labels="labels.csv", experiments=experiments).run()
        results = reelmill.Project(project.config).train(inline=True)
    figures = [f"{each} {result['map_average']:.1f} ± {result['map_spread']:.1f}" for each, result in results.items()]
    print(f"{name}: {', '.join(figures)}", flush=True)
