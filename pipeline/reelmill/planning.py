"""Working out what is cached and what is left to do."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reelmill.config import Config
from reelmill.config.stages import chain_to, is_readable
from reelmill.errors import UserError, listing, suggestion
from reelmill.jobs import Job, Step
from reelmill.keys import Recipes
from reelmill.samples import Collection, Collections
from reelmill.sources.catalog import Catalog, describe_ignored
from reelmill.store.failures import read_failure
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest


@dataclass
class Plan:
    config: Config
    store: Store
    recipes: Recipes
    collections: list[Collection] = field(default_factory=list)
    # Stage name -> key. Stages with the same recipe share one key, and one step.
    keys: dict[str, str] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)
    # Key -> how many samples are "cached", "to do" or "failed", and how many of the cached are "absent".
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    # Key -> the contents that are cached.
    finished: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    sample_ids: set[str] = field(default_factory=set)
    # Id -> reason: the failures that will not be tried again, and those that will.
    failed: dict[str, str] = field(default_factory=dict)
    retrying: dict[str, str] = field(default_factory=dict)

    @property
    def pending_ids(self) -> set[str]:
        return {sample_id for job in self.jobs for sample_id in job.sample_ids}

    @property
    def cached_ids(self) -> set[str]:
        return self.sample_ids - self.pending_ids - self.failed.keys()

    def notes(self) -> list[str]:
        notes = []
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

    def ready_steps(self) -> dict[str, Step]:
        """The steps that the jobs compute, with their weights on disk. Whatever is missing is refused here."""
        if absent := [job.sample_ids[0] for job in self.jobs if job.item.path is None and job.reads_source(self.steps)]:
            raise UserError(
                f"There is work to do on {listing(absent, 3)}, but the files are gone. Check the config's paths."
            )
        needed = {key for job in self.jobs for key in job.keys}
        ready, problems = {}, []
        for key, step in self.steps.items():
            try:
                ready[key] = replace(step, weights=self.recipes.fetch(step.name)) if key in needed else step
            except UserError as error:
                problems.append(str(error))
        if problems:
            raise UserError("\n".join(problems))
        return ready


def make_plan(config: Config, stages: Sequence[str] = (), retry_failed: bool = False) -> Plan:
    """Plan the named stages, or else all stored ones."""
    store = Store(config.store)
    plan, collections = Plan(config, store, Recipes(config, StageManifest(store, config.folder))), Collections(config)
    wanted = _wanted(config, stages)
    needed = {stage.name for name in wanted for stage in chain_to(name, config.stages)}
    plan.collections = list(dict.fromkeys(map(collections.of, wanted)))
    joined_ids = collections.joined(plan.collections)
    for stage in (stage for stage in config.stages.values() if stage.name in needed):
        recipe = plan.recipes.recipe(stage.name)
        key = plan.keys[stage.name] = recipe.key
        if stage.is_stored or key not in plan.steps:
            input_key = plan.keys[stage.input] if stage.input else None
            plan.steps[key] = Step(stage.name, stage.operator, input_key, stage.is_stored, recipe.steps)
        plan.counts[key] = Counter()
    for collection in plan.collections:
        names = [name for name in plan.keys if collections.of(name) is collection]
        keys = list(dict.fromkeys(plan.keys[name] for name in names))
        wanted_keys = {plan.keys[name] for name in names if name in wanted}
        _plan_catalog(plan, collection.catalog.renamed(joined_ids[collection]), keys, wanted_keys, retry_failed)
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


def _plan_catalog(plan: Plan, catalog: Catalog, keys: list[str], wanted: set[str], retry_failed: bool) -> None:
    plan.sample_ids |= catalog.items.keys() | catalog.unreadable.keys()
    plan.failed |= catalog.unreadable
    absent = {key: plan.store.absent_contents(key) for key in keys}
    stored = {key: plan.store.stored_contents(key) | absent[key] for key in keys}
    failed = {key: plan.store.failed_contents(key) for key in keys}
    for key in wanted:
        plan.counts[key]["failed"] += len(catalog.unreadable)
    ids_by_content: dict[str, list[str]] = {}
    for sample_id, item in catalog.items.items():
        ids_by_content.setdefault(item.content, []).append(sample_id)

    for content, ids in ids_by_content.items():
        # Walk back from the wanted stages to what is stored.
        needed, to_compute = set(wanted), []
        for key in reversed(keys):
            state = "cached" if content in stored[key] else "to do" if key in needed else None
            if state == "to do" and content in failed[key]:
                failure = read_failure(plan.store, key, content)
                state = "failed" if failure.is_lasting and not retry_failed else state
                (plan.failed if state == "failed" else plan.retrying).update(dict.fromkeys(ids, failure.reason))
            if state == "to do":
                to_compute.append(key)
                needed.add(plan.steps[key].input_key or key)
            if state:
                plan.counts[key][state] += len(ids)
            if content in stored[key]:
                plan.counts[key]["absent"] += len(ids) * (content in absent[key])
                plan.finished[key].add(content)
        if to_compute:
            plan.jobs.append(Job(tuple(ids), catalog.items[ids[0]], tuple(reversed(to_compute))))
