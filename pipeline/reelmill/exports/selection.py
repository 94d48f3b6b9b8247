"""What an export covers: which stages, which samples, and what the other project will call them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from reelmill.config import Config
from reelmill.config.stages import chain_to
from reelmill.errors import UserError, count, listing
from reelmill.streams import PICTURE_KINDS
from reelmill.utils.progress import progress_bar
from reelmill.workspace.reader import Features, StageStreams

Thing = TypeVar("Thing")


@dataclass
class Selection:
    config: Config
    format_name: str
    # Empty until the user or the exporter has chosen.
    stage_names: list[str]
    # Where the files will end up, for the paths in configs.
    destination: Path
    full_names: bool
    exported_ids: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.features = Features(self.config)

    def any_streams(self) -> list[StageStreams]:
        """The named stages, or else all but the pictures, which are huge once they are unpacked."""
        small = [name for name in self.features if self.config.stages[name].operator.gives not in PICTURE_KINDS]
        self.stage_names = self.stage_names or small or list(self.features)
        return [self.features[name] for name in self.stage_names]

    def streams(self, kinds: Sequence[str], most: int) -> list[StageStreams]:
        """The named stages, or else the stored ones of these kinds. I3D comes before all else, and RGB before flow."""
        stages = self.config.stages
        if not self.stage_names:
            names = [name for name in self.features if stages[name].operator.gives in kinds]
            names = [name for name in names if stages[name].op == "i3d"] or names
            self.stage_names = sorted(
                names, key=lambda name: any(s.operator.gives == "flow" for s in chain_to(name, stages))
            )
            if not names or len(names) > most:
                found = f"Choose among {listing(names)} with --stage." if names else "Add a stage that stores them."
                raise UserError(f"{self.format_name} takes {' or '.join(kinds)}. {found}")
        streams = [self.features[name] for name in self.stage_names]
        for stream in streams:
            if stream.kind not in kinds:
                raise UserError(
                    f"{self.format_name} takes {' or '.join(kinds)}, but {stream.name} gives {stream.kind}."
                )
            if not stream:
                raise UserError(f"No sample has {stream.name}. Run `reelmill run`, and then `status` or `verify`.")
        return streams

    def one_stream(self, kinds: Sequence[str]) -> StageStreams:
        if len(streams := self.streams(kinds, most=1)) > 1:
            raise UserError(f"{self.format_name} takes one stage. Give --stage once.")
        return streams[0]

    def complete_ids(self, streams: list[StageStreams]) -> list[str]:
        """The samples that have all these streams. The others are named."""
        ids = set.intersection(*map(set, streams))
        names = " and ".join(stream.name for stream in streams)
        if not ids:
            raise UserError(f"No sample has {names}. Run `reelmill run`, and then `status` or `verify`.")
        self.leave_out(set().union(*(stream.samples for stream in streams)) - ids, f"without {names}")
        return sorted(ids)

    def leave_out(self, ids: Iterable[str], why: str) -> None:
        if ids := sorted(set(ids)):
            self.notes.append(f"Left out {count(len(ids), 'sample')} {why}: {listing(ids)}.")

    def flat_names(self, ids: list[str], forbidden: str = r"[\r\n]") -> dict[str, str]:
        """Id -> a name without folders. Characters that the format cannot hold become underscores."""
        names = {each: each.replace("/", "_") if self.full_names else each.rpartition("/")[2] for each in ids}
        cure = "Rename one." if self.full_names else "Add --full-names to keep their folders in their names."
        return self.distinct({each: re.sub(forbidden, "_", name) for each, name in names.items()}, cure)

    def distinct(self, names: dict[str, str], cure: str) -> dict[str, str]:
        """Some file systems ignore letter case."""
        owners: dict[str, str] = {}
        for original, name in names.items():
            if (other := owners.setdefault(name.casefold(), original)) != original:
                raise UserError(f'"{other}" and "{original}" would both be "{name}" in {self.format_name}. {cure}')
        return names

    def each(self, things: Iterable[tuple[str, Thing]], total: int) -> Iterator[tuple[str, Thing]]:
        """Go through (id, anything) with a progress bar, and count the ids as exported."""
        with progress_bar([0] * total, "samples") as advance:
            for sample_id, thing in things:
                yield sample_id, thing
                self.exported_ids.add(sample_id)
                advance(0)
