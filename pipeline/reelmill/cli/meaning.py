from pathlib import Path
from typing import Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Overrides, Plugins
from reelmill.cli.output import best_classes, print_json, print_table
from reelmill.project import DEFAULT_MOMENTS, Project

StageName = Annotated[str | None, typer.Option("--stage", help="Needed if several stages could answer.")]


def search(
    text: Annotated[str, typer.Argument(help="What to look for, in plain English.")],
    stage: StageName = None,
    top: Annotated[int, typer.Option(help="How many moments.")] = DEFAULT_MOMENTS,
    page: Annotated[Path | None, typer.Option(help="Also write this HTML page, with thumbnails.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Find the moments in the stored features that best match a text."""
    result = Project(config, overrides, plugins).search(text, stage, top, page)
    if as_json:
        print_json(result)
        return
    rows = [
        (each["id"], f"{each['start_seconds']:.2f}", f"{each['end_seconds']:.2f}", f"{each['score']:.3f}")
        for each in result["results"]
    ]
    print_table(("sample", "start", "end", "score"), rows)
    print("Times are seconds." + (f" Wrote {page}." if page else ""))


def classes(
    samples: Annotated[list[str] | None, typer.Argument(help="Show these over time. By default, all in brief.")] = None,
    stage: StageName = None,
    names: Annotated[
        list[str] | None, typer.Option("--name", help="A class of your own, for a model that knows text. Repeat it.")
    ] = None,
    prompt: Annotated[str, typer.Option(help="The text for a name, which takes the place of {}.")] = "{}",
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Name what the stored features show, without any training."""
    result = Project(config, overrides, plugins).classes(*samples or (), stage=stage, names=names or (), prompt=prompt)
    if as_json:
        print_json(result)
    elif samples:
        rows = [
            (sample_id, best_classes(span["scores"]), f"{span['start_seconds']:.2f}", f"{span['end_seconds']:.2f}")
            for sample_id, sample in result["results"].items()
            for span in sample["spans"]
        ]
        print_table(("sample", "classes", "start", "end"), rows, text_columns=2)
    else:
        briefs = [(sample_id, best_classes(sample["scores"])) for sample_id, sample in result["results"].items()]
        print_table(("sample", "classes"), briefs, text_columns=2)
