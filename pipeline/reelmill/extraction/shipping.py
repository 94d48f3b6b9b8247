"""Getting weights to nodes that share nothing with the driver but a bucket."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reelmill.extraction.jobs import ResolvedStage
from reelmill.storage.cache import with_own_name
from reelmill.storage.s3 import S3Path
from reelmill.utils.files import file_digest

Stages = dict[str, ResolvedStage]


class Shipment(NamedTuple):
    digest: str
    copy: Path


def ship_weights(stages: Stages, run_folder: S3Path) -> dict[Path, Shipment]:
    """By the driver's path. The copies go when the run ends."""
    shipments = {}
    for number, path in enumerate({path for stage in stages.values() for path in stage.weights.values()}):
        copy = run_folder / "weights" / str(number) / path.name
        if path.is_file():
            copy.upload(path)
        for file in filter(Path.is_file, path.iterdir() if path.is_dir() else ()):
            (copy / file.name).upload(file)
        shipments[path] = Shipment(file_digest(path), copy)
    return shipments


def with_weights_at_hand(stages: Stages, shipments: dict[Path, Shipment]) -> Stages:
    """A node uses its own file, where that is the same."""
    places = {}
    for path, (digest, copy) in shipments.items():
        try:
            is_here = file_digest(path) == digest
        except OSError:
            is_here = False
        places[path] = path if is_here else with_own_name(copy)
    return {
        name: replace(stage, weights={role: places.get(path, path) for role, path in stage.weights.items()})
        for name, stage in stages.items()
    }
