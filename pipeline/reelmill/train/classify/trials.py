"""What a search tried, for the user to see."""

from reelmill.config.schema import NETWORK_SETTINGS, Classification
from reelmill.train.classify.comparison import Comparison
from reelmill.train.classify.methods import Method, Model
from reelmill.train.results import Trial


def trials_of(experiment: Classification, comparison: Comparison) -> list[Trial]:
    """Of each model that the search could change."""
    trials: list[Trial] = []
    for name, method in comparison.methods.items():
        tried: dict[Model, Classification] = {}
        for settings, design in zip(experiment.trials(), comparison.designs, strict=True):
            tried.setdefault(design[name].models[0], settings)
        if not method.has_own_model or len(tried) == 1:
            continue
        for model, settings in tried.items():
            used = [key for key in experiment.search if not (model.is_linear and key in NETWORK_SETTINGS)]
            validation = comparison.validation(Method((model,)))
            trial: Trial = {
                "fold": comparison.dataset.name,
                "method": name,
                "settings": {key: getattr(settings, key) for key in used},
                "validation": round(validation.score, 2),
                "validation_loss": round(validation.loss, 3),
                "chosen": model == method.models[0],
            }
            trials.append(trial)
    return trials
