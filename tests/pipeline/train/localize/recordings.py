"""Made-up recordings for the tests of localisers."""

from reelmill.config import load_config
from reelmill.train import experiments as training

CLASSES = ("hop", "skip", "jump")
STAGES = {"slow": {"op": "arrays", "path": "slow", "rate": 2}, "fast": {"op": "arrays", "path": "fast", "rate": 8}}


def train(project, **settings):
    experiment = {"task": "localize", "inputs": list(STAGES), "epochs": 20} | settings
    return training.train(
        load_config(project.configure(STAGES, labels="labels.json", experiments={"it": experiment}).config)
    )["it"]
