"""Where things lie in a store."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from reelmill.errors import DamagedStreamError, DeniedError, MachineError, UserError
from reelmill.storage.cache import local_copy
from reelmill.store import packs
from reelmill.utils.digests import ContentSet
from reelmill.utils.files import names_in, publish, write_json

FORMAT_VERSION = 1

DIGEST = re.compile(r"[0-9a-f]{64}")
# What a file's name gains when it is set aside.
DAMAGED = ".damaged"
OUTDATED = ".outdated"
MAX_TITLE_BYTES = 150


def check_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, and this reelmill reads up to {FORMAT_VERSION}. Upgrade it.")


class Absence(TypedDict):
    """Why a sample has no such stream."""

    reason: str
    coverage: tuple[int, int] | None


@dataclass(frozen=True)
class Store:
    root: Path
    # Where unfinished files lie: a run's own folder, so that none outlives it. By default, beside their targets.
    temp_folder: Path | None = None
    # How a finished stream gets from there to its place.
    publish: Callable[[Path, Path], None] = publish

    def stage_folder(self, key: str) -> Path:
        return self.root / "streams" / key

    def stage_keys(self) -> list[str]:
        names = (name for area in ("streams", "parts", "failures") for name in names_in(self.root / area))
        return sorted(set(filter(DIGEST.fullmatch, names)))

    def stream(self, key: str, content: str) -> Path:
        return self.root / f"streams/{key}/{content[:2]}/{content}.h5"

    def absence(self, key: str, content: str) -> Path:
        """Stands where the stream would, for a sample that has none."""
        return self.stream(key, content).with_suffix(".json")

    def has_stream(self, key: str, content: str) -> bool:
        return packs.exists(self.stream(key, content))

    def is_done(self, key: str, content: str) -> bool:
        return self.has_stream(key, content) or packs.exists(self.absence(key, content))

    def record_absence(self, key: str, content: str, reason: str, coverage: tuple[int, int] | None) -> None:
        with self.writing():
            write_json(self.absence(key, content), {"reason": reason, "coverage": coverage})

    def read_absence(self, key: str, content: str) -> Absence | None:
        try:
            with packs.open_file(self.absence(key, content)) as file:
                return json.load(file)
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise DamagedStreamError(self.absence(key, content), error) from None

    def contents(self, key: str) -> packs.Contents:
        return packs.contents_of(self.stage_folder(key))

    def failure(self, key: str, content: str) -> Path:
        return self.root / f"failures/{key}/{content[:2]}/{content}.json"

    def failed_contents(self, key: str) -> ContentSet:
        return ContentSet(packs.digests_among(packs.names_below(self.root / "failures" / key), ".json"))

    def segments_folder(self, key: str, content: str) -> Path:
        return self.root / f"parts/{key}/{content}"

    @property
    def manifests(self) -> Path:
        return self.root / "manifests"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def fits(self) -> Path:
        return self.models / "fits"

    def fit(self, digest: str) -> Path:
        return self.fits / f"{digest}.safetensors"

    def fit_file(self, digest: str) -> Path:
        """On a local disk, to be read at once."""
        return local_copy(self.fit(digest))

    @property
    def curves(self) -> Path:
        return self.models / "curves"

    def curve(self, title: str, digest: str) -> Path:
        plain_title = re.sub(r"[^\w.+-]", "_", title).encode()[:MAX_TITLE_BYTES].decode(errors="ignore")
        return self.curves / f"{plain_title}-{digest[:8]}.csv"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    def check_exists(self) -> None:
        if not self.root.is_dir():
            raise UserError(f"There is no store {self.root}. Run `reelmill run` first.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Blame the disk for what goes wrong with it."""
        try:
            yield
        except DeniedError:
            raise
        except OSError as error:
            raise MachineError(
                f"The store {self.root} cannot be written: {os.strerror(error.errno) if error.errno else error}. "
                "Finished work is safe: make room or fix the permissions, and run again."
            ) from None
