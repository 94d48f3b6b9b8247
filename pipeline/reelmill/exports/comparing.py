"""Our features beside published ones: do they have the same rows, at the same times, with the same values?"""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from reelmill.config import Config
from reelmill.errors import NotFoundError, SampleError, UserError
from reelmill.exports.diagnosis import diagnose
from reelmill.exports.matching import Match, match
from reelmill.operators import KeyedSource, installed_operators
from reelmill.sources.discovery import Discovery
from reelmill.sources.lookup import SampleLookup
from reelmill.workspace.reader import Features

MAX_SAMPLES = 50


@dataclass(frozen=True)
class Comparison:
    # By id. Of many samples, an even selection.
    samples: dict[str, Match]
    # How many of our samples they also have.
    shared: int
    cosine: float
    findings: list[str]


def compare(config: Config, stage: str, place: Path) -> Comparison:
    ours = Features(config)[stage]
    theirs = _published(config, place)
    if ours.kind not in ("features", "arrays"):
        raise UserError(f"compare takes features, but {stage} gives {ours.kind}.")
    lookup = SampleLookup((name, name) for name in theirs)
    try:
        pairs = [(own, name) for own in ours if (name := lookup.find(own) or lookup.find(_other_spelling(own)))]
    except NotFoundError as error:
        raise UserError(f"In {place}, {error} Name the folder of one stream.") from None
    if not pairs:
        own = next(iter(ours), None)
        raise UserError(
            f'{place} has none of the samples. Its names are like "{min(theirs)}", and ours like "{own}". '
            "Name the folder that holds the files themselves."
        )
    matches = {}
    for own, name in pairs[:: -(-len(pairs) // MAX_SAMPLES)]:
        try:
            matches[own] = match(ours[own].data, theirs[name](), ours[own].start_seconds)
        except (SampleError, OSError) as error:
            raise UserError(f"{name} in {place}: {error}.") from None
    cosine = median(each.cosine for each in matches.values())
    return Comparison(matches, len(pairs), cosine, diagnose(list(matches.values()), cosine))


def _other_spelling(sample_id: str) -> str:
    """ActivityNet's videos are called `v_ID` or `ID`."""
    folder, name = posixpath.split(sample_id)
    return posixpath.join(folder, name.removeprefix("v_") if name.startswith("v_") else f"v_{name}")


def _published(config: Config, place: Path) -> dict[str, Callable[[], np.ndarray]]:
    """By name. Whatever `arrays` reads will do."""
    if not place.exists():
        raise UserError(f"There is no {place}. Check the path.")
    source: KeyedSource = installed_operators()["arrays"].load()(rate=1, on_nan="zero")

    def load(path: Path, member: str | None) -> np.ndarray:
        blocks = source.read_member(path, member, {}) if member else source.read(path, {})
        return np.concatenate([rows.data for rows in blocks])

    try:
        if place.is_file() and (members := source.members(place)):
            return {member: partial(load, place, member) for member in members}
    except SampleError as error:
        raise UserError(f"{place}: {error}.") from None
    discovery = Discovery(source.suffixes, config.store)
    discovery.add(str(place.absolute()), Path())
    if not discovery.files:
        raise UserError(f"{place} holds no .npy, .npz, .mat, .h5 or CSV files. Unpack any archive first.")
    return {posixpath.splitext(file.name)[0]: partial(load, file.path, None) for file in discovery.files}
