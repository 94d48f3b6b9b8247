from typing import Annotated, Any

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile
from reelmill.cli.output import print_json, print_table
from reelmill.errors import UserError, suggestion


def train(
    experiments: Annotated[list[str] | None, typer.Argument(help="Only these experiments.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Train and test the experiments, from the store alone."""
    from reelmill.config import load_config
    from reelmill.progress import say
    from reelmill.reader import Features

    loaded = load_config(config)
    if not loaded.experiments:
        raise UserError(f"{config} has no experiments. Add one, such as `experiments: {{rgb: {{inputs: [rgb_i3d]}}}}`.")
    for name in experiments or ():
        if name not in loaded.experiments:
            raise UserError(f'{config} has no experiment "{name}". {suggestion(name, loaded.experiments)}')
    from reelmill.train.classify import run_experiment

    features = Features(loaded)
    results = {name: run_experiment(loaded, features, name) for name in experiments or loaded.experiments}
    for note in dict.fromkeys(note for result in results.values() for note in result["notes"]):
        say(note)
    if as_json:
        print_json(results)
        return
    rows = []
    for name, result in results.items():
        fusion = loaded.experiments[name].fusion
        rows += [_row(name, stream, score) for stream, score in result["streams"].items()]
        rows += [_row(name, f"fusion: {fusion}", result)] if fusion else []
    print_table(("experiment", "model", "test accuracy", "mean class", "validation"), rows, text_columns=2)
    print(f"Models and scores are in {loaded.store / 'models'}")


def _row(experiment: str, model: str, score: dict[str, Any]) -> tuple[str, ...]:
    spread = f" ± {score['accuracy_spread']:.1f}" if score["accuracy_spread"] else ""
    others = (f"{score[key]:.1f}" for key in ("mean_class_accuracy", "validation_accuracy"))
    return experiment, model, f"{score['accuracy']:.1f}{spread}", *others
