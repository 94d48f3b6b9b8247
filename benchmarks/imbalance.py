"""What `balance_classes` does on real data: python -m benchmarks.imbalance

Half of the classes keep a quarter of their training samples. It scores held-out training subjects only.
"""

import csv
import random
import tempfile
from collections import defaultdict
from statistics import mean

import reelmill
from benchmarks.common import DATA
from tests.project import Project

DRAWS = 3


def write_labels(path, dataset, held_groups, seed):
    lines = ["video,label,group,split"]
    by_class = defaultdict(list)
    with (DATA / dataset / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            cells = f"{row['video']},{row['label']},{row['group']}"
            if row["split"] == "train" and row["group"] in held_groups:
                lines.append(f"{cells},test")
            elif row["split"] == "train":
                by_class[row["label"]].append(f"{cells},train")
    chance = random.Random(seed)
    rare_classes = chance.sample(sorted(by_class), len(by_class) // 2)
    for label, own in by_class.items():
        lines += chance.sample(own, len(own) // 4) if label in rare_classes else own
    path.write_text("\n".join(lines))


def compare(dataset, held_groups, stages, **settings):
    experiment = {"inputs": list(stages), **settings}
    experiments = {"balanced": experiment, "plain": experiment | {"balance_classes": False}}
    scores = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder).configure(stages, labels="labels.csv", experiments=experiments)
        project.run()
        for seed in range(DRAWS):
            write_labels(project.folder / "labels.csv", dataset, held_groups, seed)
            for name, result in reelmill.Project(project.config).train(inline=True).items():
                scores[name].append(result["mean_class_accuracy"])
    print(f"{dataset}: mean class accuracy {mean(scores['balanced']):.1f} balanced, {mean(scores['plain']):.1f} plain")


def arrays(path, **settings):
    return {"op": "arrays", "path": str((DATA / path).absolute()), **settings}


actors = {f"actor{number}" for number in range(13, 19)}
compare("ravdess", actors, {"face": arrays("ravdess/face.npz"), "audio": arrays("ravdess/audio.npz")}, fusion="product")
compare("utd_mhad", {"s7"}, {"inertial": arrays("utd_mhad/inertial", rate=50)})
