"""From what a config says, such as a folder or a glob, to files and archives."""

import glob
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from reelmill.errors import DeniedError, UserError
from reelmill.sources.archives.archive import Archive, ArchiveFinder, may_be_archive, stem_of
from reelmill.sources.archives.index import Packed
from reelmill.sources.image_folders import frames_in, image_series
from reelmill.storage.remote import REQUESTS_AT_ONCE, is_remote
from reelmill.storage.web import WebPath, web_names
from reelmill.utils.ahead import in_threads
from reelmill.utils.file_kinds import why_ignored
from reelmill.utils.files import read_text, user_place

LIST_SUFFIXES = (".txt", ".list", ".lst")
MAX_LIST_MEGABYTES = 500
WEB_ADDRESS = re.compile(r"https?://[^/?#]", re.IGNORECASE)


class FoundFile(NamedTuple):
    # The file, or with `is_below`, the folder at which its name starts. A `Path` for each would double the memory.
    place: Path
    # Below the source's root, with the extension.
    name: str
    source: str
    # A key within the file, or its place within an archive.
    member: str | None = None
    packed: Packed | None = None
    is_below: bool = False

    @property
    def path(self) -> Path:
        return self.place / self.name if self.is_below else self.place


class FoundArchive(NamedTuple):
    archive: Archive
    # Below the source's root. None for an archive that is the root itself.
    name: str | None
    source: str


class _Path(NamedTuple):
    place: Path
    name: str
    is_image_folder: bool = False
    is_below: bool = False

    @property
    def path(self) -> Path:
        return self.place / self.name if self.is_below else self.place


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
        path = with_status_asked(folder / user_place(entry))
        root = path if path.exists() else fixed_part(entry, folder)
        source = (path.parent if path.is_file() else root).resolve().name
        if path.is_dir():
            self._add_samples_among(self._walk(path, "", path, frozenset()), source)
        elif not path.is_file():
            self._add_samples_among(self._expanded(root, sorted(_matches(root, path))), source)
        elif path.suffix.lower() in LIST_SUFFIXES:
            self._add_listed(path, source)
        elif path.suffix.lower() in self.suffixes or not self._add_archive(path, None, stem_of(path.name)):
            self._add_file(_Path(path, path.name), source)

    def _add_listed(self, list_file: Path, source: str) -> None:
        files = list(_listed(list_file))
        threads = REQUESTS_AT_ONCE if any(map(is_remote, files)) else 1
        names_on_the_web = iter(web_names([file for file in files if isinstance(file, WebPath)], self.suffixes))
        for file in in_threads(with_status_asked, files, threads):
            if isinstance(file, WebPath):
                self._add_file(_Path(file, next(names_on_the_web)), source)
                continue
            name = _name_below(list_file.parent, file)
            if not (may_be_archive(file.name) and self._add_archive(file, name, source)):
                self._add_file(_Path(file, name, file.is_dir()), source)

    def _add_file(self, found: _Path, source: str) -> None:
        # A folder of images is given an extension, so that a dot in its own name is not taken for one.
        name = f"{found.name or found.place.resolve().name}.frames" if found.is_image_folder else found.name
        self.files.append(FoundFile(found.place, name, source, None, None, found.is_below))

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
                    yield from self._walk(match, _name_below(root, match), root, frozenset())
                else:
                    yield _Path(match, _name_below(root, match))

    def _walk(self, folder: Path, name: str, root: Path, ancestors: frozenset[Path]) -> Iterator[_Path]:
        real = folder.resolve()
        if real in ancestors or real == self._real_skip:
            return
        entries = _entries_of(folder)
        if self.finds_image_folders and image_series(entry.name for entry in entries):
            yield _Path(folder, name, is_image_folder=True)
        is_below = not is_remote(folder) and root / name == folder
        for entry in entries:
            inner_name = f"{name}/{entry.name}" if name else entry.name
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                if not entry.name.startswith(".") and entry.name != "lost+found":
                    yield from self._walk(folder / entry.name, inner_name, root, ancestors | {real})
            elif is_below:
                yield _Path(root, inner_name, False, True)
            else:
                yield _Path(entry if is_remote(entry) else folder / entry.name, inner_name)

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
                may_be_archive(found.name.rpartition("/")[2]) and self._add_archive(found.path, found.name, source)
            ):
                self.ignored[kind] += 1
        for found in image_folders if len(self.files) == count_before else ():
            # Their images are frames after all.
            self.ignored -= Counter(PurePosixPath(name).suffix.lower() for name in frames_in(found.path))
            self._add_file(found, source)


def _entries_of(folder: Path) -> list[Any]:
    with _listing(folder):
        return sorted(folder.iterdir() if is_remote(folder) else os.scandir(folder), key=attrgetter("name"))


@contextmanager
def _listing(folder: Path) -> Iterator[None]:
    try:
        yield
    except DeniedError:
        raise
    except OSError as error:
        raise UserError(f"The folder {folder} cannot be read: {error.strerror}.") from None


def _matches(root: Path, pattern: Path) -> Iterator[Path]:
    if is_remote(root):
        with _listing(root):
            return iter(set(root.glob("/".join(pattern.parts[len(root.parts) :]))))
    matches = glob.iglob(os.path.relpath(pattern, root), root_dir=root, recursive=True)  # noqa: PTH207
    return (root / match for match in matches)


def with_status_asked(path: Path) -> Path:
    """A remote path that answers every later question without a request, if it exists and can be read."""
    if is_remote(path) and not path.listed:
        try:
            path.with_status(path.stat())
        except DeniedError:
            raise
        except OSError:
            pass
    return path


def fixed_part(entry: str, folder: Path) -> Path:
    """The path itself, or the part of a glob before its first wildcard."""
    path = user_place(entry)
    if not glob.has_magic(entry) or (folder / path).exists():
        return folder / path
    return folder / type(path)(*takewhile(lambda part: not glob.has_magic(part), path.parts))


def _listed(list_file: Path) -> Iterator[Path]:
    for number, line in enumerate(read_text(list_file, MAX_LIST_MEGABYTES).splitlines(), 1):
        name = line.strip().strip('"')
        if not name or (name.startswith("#") and not (list_file.parent / name).exists()):
            continue
        try:
            path = WebPath.of(name) if WEB_ADDRESS.match(name) else user_place(name)
        except (UserError, ValueError) as error:
            problem = error if isinstance(error, UserError) else "this is no web address. Correct it."
            raise UserError(f"{list_file}:{number}: {problem}") from None
        if is_remote(path):
            yield path
        elif is_remote(list_file):
            yield _below_a_remote_folder(list_file, number, path)
        else:
            yield list_file.parent / path


def _below_a_remote_folder(list_file: Path, number: int, path: Path) -> Path:
    joined = posixpath.normpath(f"{list_file.parent}/{path}")
    if path.is_absolute() or not joined.startswith("/".join(list_file.parts[:2]) + "/"):
        raise UserError(f"{list_file}:{number}: {path} is not in the bucket. Give a relative path, or a URL.")
    return type(list_file)(joined)


def _name_below(root: Path, path: Path) -> str:
    """A listed file may lie outside the root. It keeps the part of its path that the root does not share."""
    if is_remote(path) and path.parts[:2] != root.parts[:2]:
        return "/".join(path.parts[2:])
    relative = posixpath.relpath(f"/{path}", f"/{root}") if is_remote(path) else os.path.relpath(path, root)
    return "/".join(part for part in Path(relative).parts if part != "..")
