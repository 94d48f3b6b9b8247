"""Taking files out of use. Nothing is deleted: the videos may be gone, and `gc` is where users decide on that."""

from collections.abc import Collection
from pathlib import Path

from reelmill.store.layout import Store
from reelmill.store.leases import leased
from reelmill.store.pack_files import Entry, read_index, write_pack


def set_aside(store: Store, files: Collection[Path | Entry], suffix: str) -> None:
    """Rename them. The other entries of a pack go into a new one first."""
    unwanted = set(files)
    with store.writing():
        for path in {file if isinstance(file, Path) else file.pack for file in unwanted}:
            entries = [] if path in unwanted else read_index(path).values()
            if kept := [entry for entry in entries if entry not in unwanted]:
                with leased(store) as own:
                    write_pack(path.parent, kept, own.temp_folder)
            path.replace(path.with_name(path.name + suffix))
