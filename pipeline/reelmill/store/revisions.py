"""Which of a stage's streams were made before a correction to its operators, and what has been found out about them.

Each note is a file of its own, and their order does not matter, so runs can share a store.
"""

import secrets
from collections.abc import Collection, Mapping

from reelmill.store.layout import FORMAT_VERSION, OUTDATED, Store, check_format
from reelmill.store.pack_files import Entry, indexes, read_index
from reelmill.store.segment_files import SegmentFiles
from reelmill.store.setting_aside import set_aside
from reelmill.utils.ahead import in_threads
from reelmill.utils.files import names_in, read_json, threads_for, write_json


class RevisionNotes:
    """All sets are of content hashes. The `revision` counts the corrections from the source to this stage."""

    def __init__(self, store: Store, key: str, revision: int) -> None:
        self._store = store
        self._key = key
        self._revision = revision
        self._folder = store.manifests / "revisions" / key
        self._earlier: set[str] = set()
        self._reasons: dict[str, str] = {}
        # Found to be right, or set aside.
        self._settled: set[str] = set()
        self._is_saved = not revision or self._load()
        if not self._is_saved:
            contents = store.contents(key)
            found = {*contents.stored, *contents.absent, *store.failed_contents(key), *self._unfinished()}
            # A run leaves a note before its first stream. If there is still none, all of these are earlier.
            if not self._load():
                self._earlier = found

    @property
    def unchecked(self) -> set[str]:
        return self._earlier - self._settled - self._reasons.keys()

    @property
    def outdated(self) -> dict[str, str]:
        """With the reasons. They are still in use."""
        return {content: reason for content, reason in self._reasons.items() if content not in self._settled}

    @property
    def replaced(self) -> set[str]:
        return self._reasons.keys() & self._settled

    @property
    def is_packed(self) -> bool:
        """Whether any outdated stream lies in a pack."""
        return bool(self._packed_entries(self.outdated))

    def begin(self, inherited: Collection[str] = ()) -> None:
        """Call it before storing anything. What is made from an unchecked input is unchecked too."""
        news = set(inherited) - self._earlier
        if news or not self._is_saved:
            self._add(earlier=news)

    def record(self, reasons: Mapping[str, str | None]) -> None:
        """None is for a stream that is right."""
        right = [content for content, reason in reasons.items() if not reason]
        self._add(settled=right, reasons={content: reason for content, reason in reasons.items() if reason})

    def set_aside(self, contents: Collection[str]) -> None:
        """Those that are outdated. The next job computes them as if for the first time."""
        # Another run may have replaced some since.
        self._load()
        contents = self.outdated.keys() & contents
        if not contents:
            return
        store = self._store
        key = self._key
        paths = []
        for each in contents:
            paths += [store.stream(key, each), store.absence(key, each)]
        set_aside(store, [*(path for path in paths if path.exists()), *self._packed_entries(contents)], OUTDATED)
        for content in contents:
            store.failure(key, content).unlink(missing_ok=True)
            SegmentFiles(store, key, content).remove()
        self._add(settled=contents)

    def _unfinished(self) -> set[str]:
        return set(names_in(self._store.root / "parts" / self._key))

    def _packed_entries(self, contents: Collection[str]) -> list[Entry]:
        by_pack = indexes(self._store.stage_folder(self._key), read_index) if contents else {}
        return [entry for index in by_pack.values() for name, entry in index.items() if name.split(".")[0] in contents]

    def _load(self) -> bool:
        """Whether there are any notes."""
        paths = list(self._folder.glob(f"{self._revision}-*.json"))
        for path, note in zip(paths, in_threads(read_json, paths, threads_for(paths)), strict=True):
            check_format(path, note["format_version"])
            self._take(note["earlier"], note["settled"], note["reasons"])
        return bool(paths)

    def _take(self, earlier: Collection[str], settled: Collection[str], reasons: Mapping[str, str]) -> None:
        self._earlier.update(earlier)
        self._settled.update(settled)
        self._reasons.update(reasons)

    def _add(
        self, earlier: Collection[str] = (), settled: Collection[str] = (), reasons: Mapping[str, str] | None = None
    ) -> None:
        self._take(earlier, settled, reasons or {})
        # The first note lists all that was there, unless it is settled already.
        listed = earlier if self._is_saved else self._earlier - self._settled
        note = {"earlier": sorted(listed), "settled": sorted(settled), "reasons": reasons or {}}
        path = self._folder / f"{self._revision}-{secrets.token_hex(6)}.json"
        write_json(path, {"format_version": FORMAT_VERSION, **note}, None)
        self._is_saved = True
