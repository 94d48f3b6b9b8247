"""A fit's learning curve as a CSV file, which can be watched while it grows."""

from collections.abc import Mapping
from pathlib import Path


class CurveFile:
    def __init__(self, path: Path, kept_rows: int = 0) -> None:
        """A resumed fit keeps the rows up to its checkpoint."""
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = path.read_text().splitlines(keepends=True)[: 1 + kept_rows] if kept_rows and path.exists() else []
        path.write_text("".join(lines))
        self._path = path
        self._has_titles = bool(lines)

    def add(self, row: Mapping[str, float | None]) -> None:
        with self._path.open("a") as file:
            if not self._has_titles:
                print(*row, sep=",", file=file)
            print(*("" if value is None else f"{value:.6g}" for value in row.values()), sep=",", file=file)
        self._has_titles = True
