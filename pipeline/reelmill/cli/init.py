import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, ConfigFile
from reelmill.errors import UserError


def init(
    videos: Annotated[Path | None, typer.Argument(help="Your videos: a folder, file, glob or list file.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write a commented stages.yaml."""
    text = files("reelmill").joinpath("presets", "two_stream.yaml").read_text(encoding="utf-8")
    if videos:
        place = str(videos) if videos.is_absolute() else os.path.relpath(videos, config.parent)
        text = text.replace("videos: data/videos", f"videos: {json.dumps(place, ensure_ascii=False)}")
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        with config.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"{config} was not written: {error.strerror}. Name another file with -c.") from None
    option = "" if config == DEFAULT_CONFIG else f" -c {config}"
    print(f"Wrote {config}. Look it over, then try `reelmill plan{option}` and `reelmill run{option}`.")
