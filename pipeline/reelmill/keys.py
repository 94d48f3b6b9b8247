"""A stage's key: a hash of everything that decides its results, and of nothing else."""

from dataclasses import dataclass
from typing import Any

from reelmill.config import Config
from reelmill.config.stages import chain_to
from reelmill.errors import UserError
from reelmill.files import json_digest
from reelmill.store.manifests import StageManifest
from reelmill.weights import Identity


@dataclass(frozen=True)
class Recipe:
    """The stages from a source to one stream, each as its operator, version, parameters and weights."""

    steps: list[dict[str, Any]]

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
        return json_digest([{**step, "version": None} for step in self.steps])


class Recipes:
    """Resolves stages on demand, so that one stage's missing weights do not block the others."""

    def __init__(self, config: Config, manifest: StageManifest) -> None:
        self._config, self._manifest = config, manifest
        self._identities: dict[str, Identity] = {}
        self._keys: dict[str, str] = {}

    def recipe(self, name: str) -> Recipe:
        steps = []
        for stage in chain_to(name, self._config.stages):
            identity = self.identity(stage.name)
            steps.append(
                {
                    "op": stage.op,
                    "version": stage.operator.version,
                    "parameters": stage.operator.parameters(),
                    "weights": identity["id"] if identity else None,
                }
            )
        recipe = Recipe(steps)
        self._keys[recipe.unversioned_id] = recipe.key
        return recipe

    def stored_key(self, name: str) -> str:
        """The key under which the latest run stored this stage."""
        recipe = self.recipe(name)
        return self._manifest.key(recipe.unversioned_id) or recipe.key

    def identity(self, name: str) -> Identity | None:
        weights = self._config.stages[name].operator.find_weights(self._config.folder)
        if weights is None:
            return None
        if weights.label not in self._identities:
            try:
                self._identities[weights.label] = weights.identify(self._manifest.identity(weights.label))
            except UserError as error:
                raise UserError(f"{self._config.path}: stages.{name}: {error}") from None
        return self._identities[weights.label]

    def remember(self) -> None:
        self._manifest.update(self._identities, self._keys)
