"""Filling a template."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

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
