"""Projects of arrays, for the tests of classifiers."""

from pathlib import Path

import numpy as np

import reelmill


def fill(project, streams, labels, **experiment):
    """`streams` is by stage and id, with two rows a second. `labels` are a table's lines, or the name of some."""
    for name, arrays in streams.items():
        np.savez(project.folder / name, **arrays)
    if not isinstance(labels, str):
        (project.folder / "labels.csv").write_text("\n".join(labels))
        labels = "labels.csv"
    stages = {name: {"op": "arrays", "path": f"{name}.npz", "rate": 2} for name in streams}
    project.configure(stages, labels=labels, experiments={"it": {"inputs": list(streams), **experiment}}).run()
    return reelmill.Project(project.config)


def train(*arguments, **experiment):
    return fill(*arguments, **experiment).train(inline=True)["it"]


def saved_scores(result):
    return np.load(Path(result["folder"], "scores.npz"))


def subjects(people=6, clips=12, rows=1, noises=(0.5, 3.0)):
    """Streams "good" and "poor" of three classes, and their labels."""
    random = np.random.default_rng(0)
    streams = {"good": {}, "poor": {}}
    labels = ["video,label,subject"]
    for number in range(people * clips):
        for arrays, noise in zip(streams.values(), noises, strict=True):
            arrays[f"v{number}"] = np.eye(3)[number % 3] + random.normal(0, noise, 3) + random.normal(0, 0.1, (rows, 3))
        labels.append(f"v{number},c{number % 3},s{number // clips}")
    return streams, labels
