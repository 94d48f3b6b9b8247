"""A fit's learning curve as a CSV file, which can be watched while it grows."""

from collections.abc import Mapping
from pathlib import Path

from reelmill.utils.growing import GrowingFile


class CurveFile:
    def __init__(self, path: Path, kept_rows: int = 0) -> None:
        """A resumed fit keeps the rows up to its checkpoint."""
        lines = path.read_text().splitlines(keepends=True)[: 1 + kept_rows] if kept_rows and path.is_file() else []
        self._file = GrowingFile(path)
        self._file.add("".join(lines))
        self._has_titles = bool(lines)
        self.flush = self._file.flush

    def add(self, row: Mapping[str, float | None]) -> None:
        if not self._has_titles:
            self._file.add(",".join(row) + "\n")
        self._file.add(",".join("" if value is None else f"{value:.6g}" for value in row.values()) + "\n")
        self._has_titles = True
