"""Filling a template."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from reelmill.errors import UserError
from reelmill.utils.files import atomically

# Every page begins so, which tells ours from a file that must not be replaced.
OPENING = b"<!doctype html>\n<!-- Written by reelmill. -->"


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("reelmill.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    with atomically(path) as temporary:
        temporary.write_bytes(OPENING + environment.get_template(template).render(values).encode(errors="replace"))


def check_replaceable(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm") and not page.exists():
        raise UserError(f"The page is HTML, so {page} should end with .html.")
    if page.is_file():
        with page.open("rb") as file:
            if file.read(len(OPENING)) == OPENING:
                return
    if page.exists():
        raise UserError(f"{page} exists, and is not one of reelmill's pages. Name another file.")
