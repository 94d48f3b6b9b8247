"""A trained experiment's report, made from its folder alone."""

from pathlib import Path

from reelmill.report.pages import write_page
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.task import task_called
from reelmill.utils.progress import say

REPORT = "report.html"


def write_report(folder: Path) -> str | None:
    """The page's path, or None in a store that cannot be written."""
    page = folder / REPORT
    if not page.exists():
        saved = SavedExperiment(folder)
        values = task_called(saved.task).report(saved)
        try:
            write_page(page, f"{saved.task}.html", title=saved.name, **values)
        except OSError as error:
            say(f"{page} was not written: {error.strerror}.")
            return None
    return str(page)
