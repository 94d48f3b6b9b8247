"""Which stages of a store someone still uses."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from reelmill.config import Config, load_config
from reelmill.errors import StorageError, UserError, listing
from reelmill.store.layout import Store
from reelmill.store.leases import leases
from reelmill.store.manifests import StageManifest
from reelmill.train.saved.finding import latest_model
from reelmill.workspace.keys import Recipes
from reelmill.workspace.usage import Usage, place_of, read_usages


def forgotten_usages(config: Config, forget: Sequence[Path]) -> list[Usage]:
    store = Store(config.store)
    usages = read_usages(store)
    places = {place_of(path, store): path for path in forget}
    if unknown := [path for place, path in places.items() if all(usage.config != place for usage in usages)]:
        known = sorted({str(usage.config_path(store)) for usage in usages})
        raise UserError(f"{listing(unknown)} has not used this store. These have: {listing(known) or 'none'}.")
    return [usage for usage in usages if usage.config in places]


def users_by_key(config: Config, forgotten: list[Usage]) -> dict[str, list[str]]:
    """A key is in use if a config has it now, if another had it when it last ran, or if a running job has it."""
    store = Store(config.store)
    users = defaultdict(list)
    own = place_of(config.path, store), list(config.overrides)
    keys, unresolved = _current_keys(config)
    usages = [usage for usage in read_usages(store) if usage not in forgotten]
    found = {str(config.path): keys}
    for usage in usages:
        if usage[:2] == own:
            keys |= {key for name, key in usage.keys.items() if name in unresolved}
        else:
            found[_title(store, usage)] = set(usage.keys.values())
    # A config may use the store without having run, as a copy that only reads it does.
    skipped = {usage.config for usage in forgotten} | ({own[0]} if not config.overrides else set())
    folders = {config.folder, *(usage.config_path(store).parent for usage in usages)}
    for folder in sorted(folders):
        for path in sorted(folder.glob("*.y*ml")):
            if place_of(path, store) not in skipped:
                found.setdefault(str(path), set()).update(_keys_in_store(path, store))
    found["a running job"] = {key for lease in leases(store) if lease.is_alive for key in lease.keys}
    for user, used in found.items():
        for key in used:
            users[key].append(user)
    return users


def _keys_in_store(path: Path, store: Store) -> set[str]:
    """Empty for a file that is no config, or that names another store."""
    try:
        config = load_config(path)
        return _current_keys(config)[0] if config.store.resolve() == store.root.resolve() else set()
    except StorageError:
        raise
    except UserError:
        return set()


def _title(store: Store, usage: Usage) -> str:
    path = usage.config_path(store)
    return " --set ".join([str(path), *usage.overrides]) + ("" if path.exists() else " (not found)")


def _current_keys(config: Config) -> tuple[set[str], set[str]]:
    """Also the stages whose weights cannot be identified."""
    recipes = Recipes(config, StageManifest(Store(config.store), config.folder))
    keys = set()
    unresolved = set()
    for name in config.stages:
        try:
            keys |= {recipes.recipe(name).key, recipes.stored_key(name)}
        except UserError:
            unresolved.add(name)
    return keys, unresolved


def models_in_use(config: Config, forgotten: list[Usage]) -> set[str]:
    """The name of the folder that `predict` would take, for each experiment of each config that has used the store."""
    store = Store(config.store)
    configs = [config]
    for usage in (usage for usage in read_usages(store) if usage not in forgotten):
        if usage[:2] == (place_of(config.path, store), list(config.overrides)):
            continue
        try:
            configs.append(load_config(usage.config_path(store), usage.overrides))
        except UserError as error:
            cure = f"To do without its models, add --forget {usage.config_path(store)}"
            raise UserError(f"{error}\nSo it is unknown which models that config uses. {cure}") from None
    return {folder.name for each in configs for name in each.experiments if (folder := latest_model(each, name))}
