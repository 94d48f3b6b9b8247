"""Working out what is cached and what is left to do."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from reelmill.config import Config
from reelmill.config.schema import RunSettings
from reelmill.config.stages import chain_to, is_readable, needed_for
from reelmill.errors import UserError, count, listing, suggestion, with_all_faults
from reelmill.extraction.jobs import Job, ResolvedStage
from reelmill.extraction.shards import Shard
from reelmill.labels.durations import read_durations
from reelmill.operators import DURATIONS
from reelmill.sources.catalog import Catalog, describe_ignored
from reelmill.sources.items import Items
from reelmill.storage.remote import is_remote
from reelmill.store.failures import Failure, read_failure
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest
from reelmill.utils.ahead import in_threads
from reelmill.utils.digests import ContentSet, as_content, as_digests, leading_numbers
from reelmill.utils.files import json_digest, threads_for
from reelmill.workspace.keys import Recipes
from reelmill.workspace.review import Review, describe_outdated
from reelmill.workspace.samples import Collection, Collections
from reelmill.workspace.usage import record_usage

SAMPLED_CONTENTS = 500
MIN_SAMPLES_TO_PACK = 10_000


@dataclass
class Plan:
    config: Config
    store: Store
    recipes: Recipes
    review: Review
    collections: list[Collection] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    # These are by stage name. Samples count as "cached", "to do" or "failed", and cached ones may also be "absent".
    stages: dict[str, ResolvedStage] = field(default_factory=dict)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Hashes are in no order, so the lowest of them are a fair sample.
    some_cached_contents: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # Stage name -> why a report leaves it out.
    left_out: dict[str, str] = field(default_factory=dict)
    # Id -> the name of the sample's first file.
    samples: dict[str, str] = field(default_factory=dict)
    # Id -> reason: the failures that will not be tried again, and those that will.
    failed: dict[str, str] = field(default_factory=dict)
    retrying: dict[str, str] = field(default_factory=dict)
    # Id -> what was wrong with the rows that an earlier reelmill stored. They are computed again.
    outdated: dict[str, str] = field(default_factory=dict)
    # Those whose files are not at hand to tell.
    unchecked_ids: set[str] = field(default_factory=set)
    shards: int = 0

    @property
    def keys(self) -> dict[str, str]:
        return {name: stage.key for name, stage in self.stages.items()}

    @property
    def setting(self) -> str:
        """A crash or a stall is tried again when this changes."""
        return json_digest([sorted(self.keys.values()), self.config.run.stall_seconds])

    @property
    def pending_ids(self) -> set[str]:
        return {sample_id for job in self.jobs for sample_id in job.sample_ids}

    @property
    def pending_stages(self) -> list[str]:
        needed = {name for job in self.jobs for name in job.stages}
        return [name for name in self.stages if name in needed]

    @property
    def run_settings(self) -> RunSettings:
        """Work that no GPU would speed up does not wait for one."""
        is_light = not any(self.stages[name].operator.uses_gpu() for name in self.pending_stages)
        run = self.config.run
        return run.model_copy(update={"device": "cpu"}) if is_light and run.device == "auto" else run

    @property
    def cached_count(self) -> int:
        return len(self.samples) - len(self.pending_ids | self.failed.keys())

    @property
    def is_packed_as_it_goes(self) -> bool:
        """A bucket has no quota of files, and packing there would take three more requests for each."""
        if self.config.run.pack is not None:
            return self.config.run.pack
        return len(self.samples) * max(self.shards, 1) >= MIN_SAMPLES_TO_PACK and not is_remote(self.store.root)

    def notes(self) -> list[str]:
        notes = [f"Left out {name}. {reason}" for name, reason in self.left_out.items()]
        notes += [f"Outdated, and to be computed again: {line}." for line in describe_outdated(self.outdated)]
        if self.unchecked_ids:
            notes.append(
                f"An earlier reelmill stored {count(len(self.unchecked_ids), 'sample')} whose files are not here, so "
                "it is unknown whether the corrections in the changelog apply to them."
            )
        for collection in self.collections:
            place = ", ".join(collection.entries)
            if not collection.is_here:
                notes.append(f"{place} is not here, so the samples are those of the last run.")
            if collection.catalog.ignored:
                notes.append(f"Ignored other files in {place}: {describe_ignored(collection.catalog.ignored)}.")
        return notes

    def remember(self) -> None:
        with self.store.writing():
            self.recipes.remember()
            for collection in self.collections:
                collection.remember()
        record_usage(self.config, self.keys)

    def make_room(self) -> None:
        """Before any job: mark what is stored from now on as current, and set aside what is outdated."""
        contents = defaultdict(set)
        for job in self.jobs:
            for name in job.stored(self.stages):
                contents[name].add(job.item.content)
        if self.shards and any(self.review.notes(name).is_packed for name in contents):
            raise UserError(
                "Outdated streams lie in packs, which shards cannot change side by side. Start `reelmill run` once "
                "without --shard. You may stop it as soon as it is computing."
            )
        with self.store.writing():
            for name, own in contents.items():
                inputs = [stage.name for stage in chain_to(name, self.config.stages)[:-1] if stage.is_stored]
                doubtful = set().union(*(self.review.notes(each).unchecked for each in inputs))
                self.review.notes(name).begin(inherited=own & doubtful)
                self.review.notes(name).set_aside(own)

    def ready_stages(self) -> dict[str, ResolvedStage]:
        """The stages that the jobs compute, with their weights on disk. Whatever is missing is refused here."""
        if absent := [
            job.sample_ids[0] for job in self.jobs if job.item.path is None and job.reads_source(self.stages)
        ]:
            raise UserError(
                f"There is work to do on {listing(absent, 3)}, but the files are gone. Check the config's paths."
            )
        weights = with_all_faults(self.recipes.fetch, self.pending_stages)
        ready = dict(self.stages)
        for name, paths in weights.items():
            durations = self._durations(name, paths[DURATIONS]) if DURATIONS in paths else {}
            ready[name] = replace(self.stages[name], weights=paths, durations=durations)
        return ready

    def _durations(self, name: str, path: Path) -> dict[str, float]:
        table = read_durations(path, self.samples)
        durations = {}
        for job in self.jobs:
            if name not in job.stages:
                continue
            stated = set(filter(None, map(table.get, job.sample_ids)))
            if len(stated) > 1:
                raise UserError(
                    f"{path} gives different lengths to {listing(job.sample_ids, 3)}, which hold the same {name} and "
                    "so are stored once. Remove the copies, or give them one length."
                )
            if stated:
                durations[job.item.content] = stated.pop()
        return durations


def make_plan(
    config: Config,
    names: Sequence[str] = (),
    retry_failed: bool = False,
    is_report: bool = False,
    shard: Shard | None = None,
) -> Plan:
    """Plan the named stages, or else all stored ones. A report leaves out those whose weights cannot be identified."""
    store = Store(config.store)
    recipes = Recipes(config, StageManifest(store, config.folder))
    plan = Plan(config, store, recipes, Review(config, recipes), shards=shard.total if shard else 0)
    collections = Collections(config, retry_failed)
    wanted = _wanted(config, names)
    needed = needed_for(wanted, config.stages)
    plan.collections = list(dict.fromkeys(map(collections.of, wanted)))
    joined_ids = collections.joined(plan.collections)
    for stage in (stage for stage in config.stages.values() if stage.name in needed):
        try:
            recipe = plan.recipes.recipe(stage.name)
        except UserError as error:
            if not is_report:
                raise
            plan.left_out[stage.name] = str(error)
            continue
        plan.stages[stage.name] = ResolvedStage(**vars(stage), key=recipe.key, recipe=recipe.steps)
    for collection in plan.collections:
        stages = [stage for name, stage in plan.stages.items() if collections.of(name) is collection]
        catalog = collection.catalog.renamed(joined_ids[collection])
        _plan_catalog(plan, shard.of(catalog) if shard else catalog, stages, set(wanted), retry_failed)
    # The longest first, so that no worker is left alone with one at the end.
    plan.jobs.sort(key=lambda job: -job.item.stamp.size_bytes)
    return plan


def _wanted(config: Config, names: Sequence[str]) -> list[str]:
    stored = [name for name, stage in config.stages.items() if stage.is_stored]
    for name in names:
        if name not in config.stages:
            raise UserError(f'{config.path} has no stage "{name}". {suggestion(name, stored)}')
        if not is_readable(name, config.stages):
            raise UserError(f"{config.path}: stages.{name} has `store: false`, so computing it would leave nothing.")
    if not stored:
        raise UserError(f"{config.path}: every stage has `store: false`, so a run would leave nothing.")
    # A stage that the reader computes needs what it is computed from.
    return [next(s.name for s in reversed(chain_to(name, config.stages)) if s.is_stored) for name in names] or stored


def _plan_catalog(
    plan: Plan, catalog: Catalog, stages: list[ResolvedStage], wanted: set[str], retry_failed: bool
) -> None:
    items = catalog.items
    names = dict(zip(items.ids, items.names, strict=True))
    names.update({sample_id: sample_id for sample_id in catalog.unreadable} | plan.samples)
    plan.samples = names
    plan.failed |= catalog.unreadable
    outdated = _outdated(plan, catalog, stages)
    is_cached = {}
    failures = {}
    for stage in stages:
        stale = ContentSet(as_digests(outdated[stage.key]))
        is_cached[stage.name] = _count_cached(plan, stage, items, stale)
        failures[stage.name] = _failures(plan, stage, items.digests[~is_cached[stage.name]], stale)
        plan.counts[stage.name]["failed"] += len(catalog.unreadable)
    is_lacking = np.zeros(len(items), bool)
    for name in wanted & is_cached.keys():
        is_lacking |= ~is_cached[name]
    rows_by_content: dict[str, list[int]] = {}
    for row in np.flatnonzero(is_lacking).tolist():
        rows_by_content.setdefault(as_content(items.digests[row]), []).append(row)

    setting = plan.setting
    inputs_of = {stage.name: stage.all_inputs for stage in stages}
    for content, rows in rows_by_content.items():
        ids = [items.ids[row] for row in rows]
        # Walk back from the wanted stages to what is stored.
        to_compute: list[str] = []
        inputs: set[str] = set()
        for stage in reversed(stages):
            if is_cached[stage.name][rows[0]]:
                continue
            counts = plan.counts[stage.name]
            is_input = stage.name in inputs
            if not is_input and stage.name not in wanted:
                continue
            failure = failures[stage.name].get(content)
            if failure and failure.is_lasting and failure.setting in (None, setting) and not (retry_failed or is_input):
                plan.failed.update(dict.fromkeys(ids, failure.reason))
                counts["failed"] += len(ids)
                continue
            if failure:
                plan.retrying.update(dict.fromkeys(ids, failure.reason))
            if reason := outdated[stage.key].get(content):
                plan.outdated.update(dict.fromkeys(ids, reason))
            counts["to do"] += len(ids)
            to_compute.append(stage.name)
            inputs.update(inputs_of[stage.name])
        if to_compute:
            plan.jobs.append(Job(tuple(ids), items.at(rows[0]), tuple(reversed(to_compute))))


def _count_cached(plan: Plan, stage: ResolvedStage, items: Items, stale: ContentSet) -> np.ndarray:
    """(samples,) bool: which have the stage's stream, or are known to have none."""
    if not stage.is_stored and not plan.store.stage_folder(stage.key).is_dir():
        return np.zeros(len(items), bool)
    stored, absent = plan.store.contents(stage.key)
    is_current = ~stale.holds(items.digests)
    is_absent = absent.holds(items.digests) & is_current
    is_cached = (stored.holds(items.digests) & is_current) | is_absent
    plan.counts[stage.name]["cached"] += int(is_cached.sum())
    plan.counts[stage.name]["absent"] += int(is_absent.sum())
    rows = np.flatnonzero(is_cached)
    lowest = rows[np.argsort(leading_numbers(items.digests)[rows])[:SAMPLED_CONTENTS]]
    plan.some_cached_contents[stage.name] = list(ContentSet(items.digests[lowest]))
    return is_cached


def _failures(plan: Plan, stage: ResolvedStage, lacking: np.ndarray, stale: ContentSet) -> dict[str, Failure | None]:
    """By content."""
    if not stage.is_stored or not len(lacking):
        return {}
    is_failed = plan.store.failed_contents(stage.key).holds(lacking) & ~stale.holds(lacking)
    contents = list(ContentSet(lacking[is_failed]))
    read = partial(read_failure, plan.store, stage.key)
    return dict(zip(contents, in_threads(read, contents, threads_for([plan.store.root])), strict=True))


def _outdated(plan: Plan, catalog: Catalog, stages: list[ResolvedStage]) -> dict[str, dict[str, str]]:
    """Key -> content -> the reason, for the files that are at hand to compute again."""
    plan.review.check([stage.name for stage in stages], catalog.items.values())
    notes = {stage.key: plan.review.notes(stage.name) for stage in stages}
    doubtful = set().union(*(each.unchecked | each.outdated.keys() for each in notes.values()))
    if not doubtful:
        return {key: {} for key in notes}
    at_hand = {item.content for item in catalog.items.values() if item.path}
    doubtful -= at_hand
    plan.unchecked_ids |= {sample_id for sample_id, item in catalog.items.items() if item.content in doubtful}
    outdated = {}
    for key, each in notes.items():
        outdated[key] = {content: reason for content, reason in each.outdated.items() if content in at_hand}
    return outdated
