"""Training a config's experiments."""

from collections.abc import Sequence
from typing import Any

from threadpoolctl import threadpool_limits

from reelmill.config import Config
from reelmill.config.schema import Localization
from reelmill.errors import UserError, suggestion
from reelmill.train.classify.methods import stages_of
from reelmill.train.classify.task import ClassificationRun
from reelmill.train.localize.task import LocalizationRun
from reelmill.train.scheduling import complete
from reelmill.utils.progress import say
from reelmill.workspace.reader import Features
from reelmill.workspace.usage import record_usage


def chosen_experiments(config: Config, names: Sequence[str] = ()) -> list[str]:
    if not config.experiments:
        raise UserError(
            f"{config.path} has no experiments. Add one, such as `experiments: {{rgb: {{inputs: [rgb_i3d]}}}}`."
        )
    for name in names:
        if name not in config.experiments:
            raise UserError(f'{config.path} has no experiment "{name}". {suggestion(name, config.experiments)}')
    return list(names or config.experiments)


def train(config: Config, names: Sequence[str] = (), inline: bool = False) -> dict[str, dict[str, Any]]:
    """Each experiment's result. A model that several of them use is fitted once, and none is fitted twice."""
    features = Features(config)
    experiments = [_start(config, features, name) for name in chosen_experiments(config, names)]
    for note in dict.fromkeys(
        note for experiment in experiments for note in experiment.dataset.label_notes + experiment.dataset.notes
    ):
        say(note)
    used = (stage for experiment in experiments for stage in stages_of(config, experiment.name))
    record_usage(config, {stage: features[stage].key for stage in used})
    complete(config, (fit for experiment in experiments for fit in experiment.needed_fits()), inline)
    # Scoring is many small steps, which threads only slow down, and their number would change the rounding.
    with threadpool_limits(1):
        results = {experiment.name: experiment.result() for experiment in experiments}
    for note in dict.fromkeys(
        note for each in experiments for note in results[each.name]["notes"] if note not in each.dataset.notes
    ):
        say(note)
    return results


def _start(config: Config, features: Features, name: str) -> ClassificationRun | LocalizationRun:
    return (LocalizationRun if isinstance(config.experiments[name], Localization) else ClassificationRun)(
        config, features, name
    )
