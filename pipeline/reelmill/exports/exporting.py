"""Running an exporter, so that its folder appears whole or not at all."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from reelmill.config import Config
from reelmill.errors import MachineError, UserError, suggestion
from reelmill.exports import EXPORTERS
from reelmill.exports.selection import Selection
from reelmill.utils.files import names_in, remove_if_empty, temporary_name


@dataclass(frozen=True)
class Exported:
    folder: Path
    samples: int
    stages: list[str]
    notes: list[str]


def export(config: Config, format_name: str, folder: Path, stages: Sequence[str], full_names: bool) -> Exported:
    if format_name.lower() not in EXPORTERS:
        raise UserError(f'There is no format "{format_name}". {suggestion(format_name, EXPORTERS)}')
    if folder.is_file() or names_in(folder):
        raise UserError(f"{folder} exists and is not an empty folder. Name a new one, so that nothing is overwritten.")
    selection = Selection(config, format_name.lower(), list(stages), folder.resolve(), full_names)
    draft = None
    existed = folder.exists()
    try:
        # Inside the folder, which may be a mount point or the working directory.
        (draft := temporary_name(folder / "export")).mkdir()
        resolve_name(EXPORTERS[selection.format_name])(selection, draft)
        for name in names_in(draft):
            (draft / name).rename(folder / name)
    except OSError as error:
        raise MachineError(f"{folder} cannot be written: {error.strerror or error}.") from None
    finally:
        if draft:
            shutil.rmtree(draft, ignore_errors=True)
            remove_if_empty(*([] if existed else [folder]))
    return Exported(folder, len(selection.exported_ids), selection.stage_names, selection.notes)
