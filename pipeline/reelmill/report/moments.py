"""A page of the moments that a search found."""

from pathlib import Path

from reelmill.config import Config
from reelmill.errors import MachineError
from reelmill.meaning.searching import Moment
from reelmill.report.pages import write_page
from reelmill.report.thumbnails import thumbnails
from reelmill.train.results import Excerpt


def write_moments(config: Config, stage: str, text: str, moments: list[Moment], page: Path) -> None:
    excerpts = [Excerpt(each["id"], (each["start_seconds"], each["end_seconds"])) for each in moments]
    pictures = thumbnails(config, [stage], excerpts)
    rows = [(moment, pictures.get(excerpt)) for moment, excerpt in zip(moments, excerpts, strict=True)]
    try:
        write_page(page, "moments.html", title=text, stage=stage, rows=rows)
    except OSError as error:
        raise MachineError(f"{page} cannot be written: {error.strerror}. Name another file.") from None
