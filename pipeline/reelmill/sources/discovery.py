"""From what a config says, such as a folder or a glob, to files and archives."""

import glob
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from reelmill.errors import UserError
from reelmill.sources.archives.archive import Archive, ArchiveFinder, may_be_archive, stem_of
from reelmill.sources.archives.index import Packed
from reelmill.sources.image_folders import frames_in, image_series
from reelmill.utils.file_kinds import why_ignored
from reelmill.utils.files import read_text, url_problem, user_path

LIST_SUFFIXES = (".txt", ".list", ".lst")
MAX_LIST_MEGABYTES = 500


class FoundFile(NamedTuple):
    path: Path
    # Below the source's root, with the extension.
    name: str
    source: str
    # A key within the file, or its place within an archive.
    member: str | None = None
    packed: Packed | None = None


class FoundArchive(NamedTuple):
    archive: Archive
    # Below the source's root. None for an archive that is the root itself.
    name: str | None
    source: str


class _Path(NamedTuple):
    path: Path
    name: str
    is_image_folder: bool = False


@dataclass
class Discovery:
    """`skip` is a folder that holds no samples, though it may lie among them: the store."""

    suffixes: frozenset[str]
    skip: Path
    finds_image_folders: bool = False
    files: list[FoundFile] = field(default_factory=list)
    archives: list[FoundArchive] = field(default_factory=list)
    # Files that are no samples, by extension.
    ignored: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._finder = ArchiveFinder()
        self._first_parts = set[Path]()
        self._real_skip = self.skip.resolve()

    def add(self, entry: str, folder: Path) -> None:
        """Add a folder, a file, an archive, a list file or a glob."""
        path = folder / user_path(entry)
        root = fixed_part(entry, folder)
        source = (path.parent if path.is_file() else root).resolve().name
        if path.is_dir():
            self._add_samples_among(self._walk(path, "", frozenset()), source)
        elif not path.is_file():
            matches = glob.iglob(os.path.relpath(path, root), root_dir=root, recursive=True)  # noqa: PTH207
            self._add_samples_among(self._expanded(root, sorted(root / match for match in matches)), source)
        elif path.suffix.lower() in LIST_SUFFIXES:
            for file in _listed(path):
                name = _name_below(path.parent, file)
                if not (may_be_archive(file.name) and self._add_archive(file, name, source)):
                    self._add_file(_Path(file, name, file.is_dir()), source)
        elif path.suffix.lower() in self.suffixes or not self._add_archive(path, None, stem_of(path.name)):
            self._add_file(_Path(path, path.name), source)

    def _add_file(self, found: _Path, source: str) -> None:
        # A folder of images is given an extension, so that a dot in its own name is not taken for one.
        name = f"{found.name or found.path.resolve().name}.frames" if found.is_image_folder else found.name
        self.files.append(FoundFile(found.path, name, source))

    def _add_archive(self, path: Path, name: str | None, source: str) -> bool:
        try:
            archive = self._finder.archive_at(path) if path.is_file() else None
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror}.") from None
        if archive and archive.parts[0] not in self._first_parts:
            self._first_parts.add(archive.parts[0])
            self.archives.append(FoundArchive(archive, name, source))
        return archive is not None

    def _expanded(self, root: Path, matches: list[Path]) -> Iterator[_Path]:
        walked: set[Path] = set()
        for match in matches:
            if not walked or walked.isdisjoint(match.parents):
                if match.is_dir():
                    walked.add(match)
                    yield from self._walk(match, _name_below(root, match), frozenset())
                else:
                    yield _Path(match, _name_below(root, match))

    def _walk(self, folder: Path, name: str, ancestors: frozenset[Path]) -> Iterator[_Path]:
        real = folder.resolve()
        if real in ancestors or real == self._real_skip:
            return
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            raise UserError(f"The folder {folder} cannot be read: {error.strerror}.") from None
        if self.finds_image_folders and image_series(entry.name for entry in entries):
            yield _Path(folder, name, is_image_folder=True)
        for entry in entries:
            path = folder / entry.name
            inner_name = f"{name}/{entry.name}" if name else entry.name
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
                yield _Path(path, inner_name)
            elif not entry.name.startswith(".") and entry.name != "lost+found":
                yield from self._walk(path, inner_name, ancestors | {real})

    def _add_samples_among(self, paths: Iterator[_Path], source: str) -> None:
        """Folders of images count only where there is nothing else. Beside videos they are thumbnails, or the like."""
        image_folders = []
        count_before = len(self.files)
        for found in paths:
            if found.is_image_folder:
                image_folders.append(found)
            elif not (kind := why_ignored(found.name, self.suffixes)):
                self._add_file(found, source)
            elif kind == "hidden" or not (
                may_be_archive(found.path.name) and self._add_archive(found.path, found.name, source)
            ):
                self.ignored[kind] += 1
        for found in image_folders if len(self.files) == count_before else ():
            # Their images are frames after all.
            self.ignored -= Counter(PurePosixPath(name).suffix.lower() for name in frames_in(found.path))
            self._add_file(found, source)


def fixed_part(entry: str, folder: Path) -> Path:
    """The path itself, or the part of a glob before its first wildcard."""
    path = user_path(entry)
    if (folder / path).exists():
        return folder / path
    return folder.joinpath(*takewhile(lambda part: not glob.has_magic(part), path.parts))


def _listed(list_file: Path) -> Iterator[Path]:
    for number, line in enumerate(read_text(list_file, MAX_LIST_MEGABYTES).splitlines(), 1):
        name = line.strip().strip('"')
        if problem := url_problem(name):
            raise UserError(f"{list_file}:{number}: {problem}")
        if name and (not name.startswith("#") or (list_file.parent / name).exists()):
            yield list_file.parent / user_path(name)


def _name_below(root: Path, path: Path) -> str:
    """A listed file may lie outside the root. It keeps the part of its path that the root does not share."""
    return "/".join(part for part in Path(os.path.relpath(path, root)).parts if part != "..")
