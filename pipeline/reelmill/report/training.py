"""A trained experiment's report, made from its folder, with thumbnails from the videos."""

from pathlib import Path
from typing import Any

from reelmill.config import Config
from reelmill.report.pages import write_page
from reelmill.report.thumbnails import thumbnails
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.tables.readable import tables_of
from reelmill.train.task import task_called
from reelmill.utils.progress import say

REPORT = "report.html"


def write_report(config: Config, folder: Path) -> str | None:
    """The page's path, or None in a store that cannot be written."""
    page = folder / REPORT
    if not page.is_file():
        saved = SavedExperiment(folder)
        values: dict[str, Any] = dict(task_called(saved.task).report(saved))
        values["tables"] = tables_of(values["record"].result)
        values["thumbnails"] = thumbnails(config, config.stages_of(saved.name), values["excerpts"])
        try:
            write_page(page, f"{saved.task}.html", title=saved.name, **values)
        except OSError as error:
            say(f"{page} was not written: {error.strerror}.")
            return None
    return str(page)
