"""A run's log of plain lines, and its summary of where the time went."""

import secrets
from collections import Counter, defaultdict
from datetime import UTC, datetime

from reelmill.extraction.jobs import Costs
from reelmill.store.layout import Store
from reelmill.utils.files import read_json, write_json
from reelmill.utils.growing import GrowingFile


class RunLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.path = store.logs / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}.log"
        self._file = GrowingFile(self.path)

    def write(self, line: str) -> None:
        with self._store.writing():
            self._file.add(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {line}\n")

    def flush(self) -> None:
        with self._store.writing():
            self._file.flush()

    def summarise(self, costs: Costs) -> None:
        with self._store.writing():
            write_json(self.path.with_suffix(".json"), vars(costs))


def latest_costs(store: Store) -> Costs | None:
    latest = max(store.logs.glob("[0-9]*.json"), default=None)
    if latest is None:
        return None
    summary = read_json(latest)
    return Costs(defaultdict(float, summary["seconds"]), Counter(summary["rows"]), Counter(summary["stored_bytes"]))
