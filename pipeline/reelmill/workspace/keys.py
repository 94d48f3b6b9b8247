"""A stage's key: a hash of everything that decides its results, and of nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reelmill.config import Config
from reelmill.config.stages import Stage, chain_to
from reelmill.errors import UserError
from reelmill.plugins import plugin_of
from reelmill.store.manifests import StageManifest
from reelmill.store.stream import RecipeStep
from reelmill.utils.files import json_digest
from reelmill.weights import Identity, Weights


@dataclass(frozen=True)
class Recipe:
    """The stages from a source to one stream."""

    steps: list[RecipeStep]

    @property
    def key(self) -> str:
        key = None
        for step in self.steps:
            key = json_digest({**step, "input": key})
        assert key
        return key

    @property
    def unversioned_id(self) -> str:
        """Stays the same when an operator's version rises, so that the reader can find the earlier streams."""
        return json_digest(_without_versions(self.steps))


def _without_versions(steps: list[RecipeStep]) -> list[RecipeStep]:
    stripped = []
    for step in steps:
        stripped.append({**step, "version": None})
        if "side_inputs" in step:
            stripped[-1]["side_inputs"] = {name: _without_versions(own) for name, own in step["side_inputs"].items()}
    return stripped


class Recipes:
    """Resolves stages on demand, so that one stage's missing weights do not block the others."""

    def __init__(self, config: Config, manifest: StageManifest) -> None:
        self._config = config
        self._manifest = manifest
        self._identities: dict[str, Identity] = {}
        self._keys: dict[str, str] = {}

    def recipe(self, name: str) -> Recipe:
        recipe = Recipe([self._step(stage) for stage in chain_to(name, self._config.stages)])
        self._keys[recipe.unversioned_id] = recipe.key
        return recipe

    def stored_key(self, name: str) -> str:
        """The key under which the latest run stored this stage."""
        recipe = self.recipe(name)
        return self._manifest.key(recipe.unversioned_id) or recipe.key

    def identities(self, name: str) -> dict[str, Identity]:
        """By role."""
        return {role: self._identify(name, weights) for role, weights in self._weights(name).items()}

    def fetch(self, name: str) -> dict[str, Path]:
        """Put the stage's weights on disk."""
        identities = self.identities(name)
        with self._blaming(name):
            return {role: weights.fetch(identities[role]) for role, weights in self._weights(name).items()}

    def _step(self, stage: Stage) -> RecipeStep:
        step: RecipeStep = {
            "op": stage.op,
            "version": stage.operator.version,
            "parameters": stage.operator.parameters(),
            "weights": None,
        }
        for role, identity in self.identities(stage.name).items():
            step[role] = identity["id"]
        if plugin := plugin_of(stage.operator):
            step["plugin"] = plugin.digest
        if stage.side_inputs:
            step["side_inputs"] = {setting: self.recipe(side).steps for setting, side in stage.side_inputs.items()}
        return step

    def _weights(self, name: str) -> dict[str, Weights]:
        return self._config.stages[name].operator.find_weights(self._config.folder)

    def _identify(self, name: str, weights: Weights) -> Identity:
        if weights.label not in self._identities:
            with self._blaming(name):
                self._identities[weights.label] = weights.identify(self._manifest.identity(weights.label))
        return self._identities[weights.label]

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except (UserError, OSError) as error:
            raise UserError(f"{self._config.path}: stages.{name}: {error}") from None

    def remember(self) -> None:
        self._manifest.update(self._identities, self._keys)
