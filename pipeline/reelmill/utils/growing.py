"""A text file that can be watched while it grows."""

import time
from pathlib import Path

from reelmill.storage.remote import is_remote

UPLOAD_SECONDS = 30
# A long one is sent less often.
UPLOAD_LINES_A_SECOND = 1000


class GrowingFile:
    """A bucket cannot append, so there the whole is written again now and then, and by `flush`."""

    def __init__(self, path: Path) -> None:
        """It replaces what is there with the first text."""
        self._path = path
        self._texts: list[str] = []
        self._has_begun = False
        self._uploaded_at = time.monotonic()

    def add(self, text: str) -> None:
        if is_remote(self._path):
            self._texts.append(text)
            if time.monotonic() - self._uploaded_at > max(UPLOAD_SECONDS, len(self._texts) / UPLOAD_LINES_A_SECOND):
                self.flush()
            return
        if not self._has_begun:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a" if self._has_begun else "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
        self._has_begun = True

    def flush(self) -> None:
        if self._texts:
            self._path.write_text("".join(self._texts), "utf-8", "backslashreplace")
            self._uploaded_at = time.monotonic()
