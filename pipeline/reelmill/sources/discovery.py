"""From what a config says, such as a folder or a glob, to files."""

import glob
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePosixPath

from reelmill.errors import UserError
from reelmill.files import read_text, user_path
from reelmill.sources.image_folders import frames_in, image_series

VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for family in (
        "mp4 m4v mov qt 3gp 3g2 f4v mkv webm avi divx flv gif wmv asf ogv ogg mxf nut rm rmvb dv ivf y4m",
        "ts mts m2ts mpg mpeg m2v vob h264 h265 264 265 hevc mjpeg mjpg",
    )
    for suffix in family.split()
)
LIST_SUFFIXES = (".txt", ".list", ".lst")
MAX_LIST_MEGABYTES = 500


@dataclass(frozen=True, slots=True)
class FoundFile:
    path: Path
    # Below the source's root, with the extension.
    name: str
    source: str
    # A key within the file.
    member: str | None = None


@dataclass
class Discovery:
    """`skip` is a folder that holds no samples, though it may lie among them: the store."""

    suffixes: frozenset[str]
    skip: Path
    finds_image_folders: bool = False
    files: list[FoundFile] = field(default_factory=list)
    # Files that are no samples, by extension.
    ignored: Counter[str] = field(default_factory=Counter)

    def add(self, entry: str, folder: Path) -> None:
        """Add a folder, a file, a list file or a glob."""
        path = folder / user_path(entry)
        root = fixed_part(entry, folder)
        if path.is_dir():
            found = self._samples_among(self._walk(path, frozenset()), root)
        elif path.is_file():
            root = path.parent
            found = _listed(path) if path.suffix.lower() in LIST_SUFFIXES else iter([path])
        else:
            matches = glob.iglob(os.path.relpath(path, root), root_dir=root, recursive=True)  # noqa: PTH207
            found = self._samples_among(self._expanded(sorted(root / match for match in matches)), root)
        source = root.resolve().name
        self.files += [FoundFile(file, _sample_name(root, file), source) for file in found]

    def _expanded(self, matches: list[Path]) -> Iterator[Path]:
        walked: set[Path] = set()
        for match in matches:
            if walked.isdisjoint(match.parents):
                walked.add(match)
                yield from self._walk(match, frozenset()) if match.is_dir() else [match]

    def _walk(self, folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
        real = folder.resolve()
        if real in ancestors or real == self.skip.resolve():
            return
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            raise UserError(f"The folder {folder} cannot be read: {error.strerror}.") from None
        if self.finds_image_folders and image_series(entry.name for entry in entries):
            yield folder
        for entry in entries:
            if not os.path.isdir(entry):  # noqa: PTH112
                yield folder / entry.name
            elif not entry.name.startswith(".") and entry.name != "lost+found":
                yield from self._walk(folder / entry.name, ancestors | {real})

    def _samples_among(self, paths: Iterator[Path], root: Path) -> Iterator[Path]:
        """Folders of images count only where there is nothing else. Beside videos they are thumbnails, or the like."""
        image_folders, has_files = [], False
        for path in paths:
            if path.is_dir():
                image_folders.append(path)
            elif self.accepts(_name_below(root, path)):
                has_files = True
                yield path
        if image_folders and not has_files:
            # Their images are frames after all.
            inside = (each for folder in image_folders for each in frames_in(folder))
            self.ignored -= Counter(PurePosixPath(name).suffix.lower() for name in inside)
            yield from image_folders

    def accepts(self, name: str) -> bool:
        path = PurePosixPath(name)
        if path.name.startswith(".") or "__MACOSX" in path.parts:
            self.ignored["hidden"] += 1
        elif path.suffix.lower() not in self.suffixes:
            self.ignored[path.suffix.lower() or "no extension"] += 1
        else:
            return True
        return False


def fixed_part(entry: str, folder: Path) -> Path:
    """The path itself, or the part of a glob before its first wildcard."""
    path = user_path(entry)
    if (folder / path).exists():
        return folder / path
    return folder.joinpath(*takewhile(lambda part: not glob.has_magic(part), path.parts))


def _listed(list_file: Path) -> Iterator[Path]:
    for line in read_text(list_file, MAX_LIST_MEGABYTES).splitlines():
        name = line.strip().strip('"').replace("\\", "/")
        if name and (not name.startswith("#") or (list_file.parent / name).exists()):
            yield list_file.parent / user_path(name)


def _sample_name(root: Path, path: Path) -> str:
    """A folder of images is given an extension, so that a dot in its own name is not taken for one."""
    return f"{_name_below(root, path) or path.resolve().name}.frames" if path.is_dir() else _name_below(root, path)


def _name_below(root: Path, path: Path) -> str:
    """A listed file may lie outside the root. It keeps the part of its path that the root does not share."""
    return "/".join(part for part in Path(os.path.relpath(path, root)).parts if part != "..")
