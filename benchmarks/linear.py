"""The linear encoder against scikit-learn's tuned logistic regression, on JHMDB: python -m benchmarks.linear

Extract jhmdb.yaml first. Both choose on folds of each split's training groups, and run on one core.
"""

import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from threadpoolctl import threadpool_limits

import reelmill
from benchmarks.common import timed
from reelmill.train.data.building import build_study

CONFIG = Path(__file__).with_name("jhmdb.yaml")


def tuned_accuracy(features, stage):
    study, _ = build_study(features, features.config.experiments["it"], [features[stage]])
    means = np.stack([features[stage][name].data.mean(axis=0) for name in study.final.ids])
    pipeline = Pipeline([("length", "passthrough"), ("scale", StandardScaler()), ("model", LogisticRegression())])
    grid = {"length": ["passthrough", Normalizer()], "model__C": np.logspace(-4, 1, 6)}
    accuracies = []
    for dataset in study.tested:
        train = dataset.indices("train")
        test = dataset.indices("test")
        search = GridSearchCV(pipeline, grid, cv=StratifiedGroupKFold(5))
        search.fit(means[train], dataset.targets[train], groups=dataset.groups[train])
        accuracies.append(100 * search.score(means[test], dataset.targets[test]))
    return np.mean(accuracies)


warnings.simplefilter("ignore", ConvergenceWarning)
for stage in ("rgb_i3d", "flow_i3d"):
    # A store without models, so that nothing is reused.
    with tempfile.TemporaryDirectory(dir=CONFIG.parent) as store, threadpool_limits(1):
        shutil.copytree(CONFIG.parent / "features", store, ignore=shutil.ignore_patterns("models"), dirs_exist_ok=True)
        project = reelmill.Project(CONFIG, {"store": store, "experiments": {"it": {"inputs": [stage]}}})
        seconds, results = timed(project.train, inline=True)
        peer_seconds, peer_accuracy = timed(tuned_accuracy, project.open(), stage)
    print(
        f"{stage}: {results['it']['accuracy']:.2f}% in {seconds:.0f} s, "
        f"scikit-learn {peer_accuracy:.2f}% in {peer_seconds:.0f} s: {peer_seconds / seconds:.1f}x"
    )
