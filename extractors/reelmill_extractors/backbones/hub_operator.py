"""What the operators share that run a model from the hub, or from a folder of its layout."""

import re
from pathlib import Path
from typing import Annotated

from reelmill.heads import Head, TextBackbone, TextEncoder
from reelmill.operators import NotInKey, Parameters, Text, Transform
from reelmill.utils.files import user_path
from reelmill.weights import Weights
from reelmill.weights.repositories import CONFIG, ModelConfig, Repository, RepositoryFolder, model_config, weight_files
from reelmill_extractors.backbones.families import is_classifier, knows_text, needed_files
from reelmill_extractors.snippets import Precision

HUB_NAME = re.compile(r"(hf[-_]hub:)?\w[\w.-]*/[\w.-]+")
# Of a model in memory against its float32 weights, while it loads and runs.
MEMORY_FACTOR = 1.5


class HubOperator(Transform, TextBackbone):
    takes = ("frames",)
    gives = "features"
    mixes_samples = True

    model: Text
    revision: Annotated[str | None, NotInKey()] = None
    precision: Precision = "float32"

    def parameters(self) -> Parameters:
        # A model is known by its repository and commit, or by its content, however the config spells them.
        parameters = super().parameters()
        del parameters["model"]
        return parameters

    def find_weights(self, folder: Path) -> dict[str, Weights]:
        path = folder / user_path(self.model)
        if not self.names_a_repository():
            return {"weights": RepositoryFolder(self.model, path, self.model, self.needs)}
        repository = Repository(self.model, self.revision, (CONFIG,), self.repository_of, needs=self.needs)
        if (path / CONFIG).exists():
            # Under one label, so that the store still knows these weights when the folder is gone.
            return {"weights": RepositoryFolder(repository.label, path, self.model, self.needs)}
        return {"weights": repository}

    def names_a_repository(self) -> bool:
        return bool(HUB_NAME.fullmatch(self.model))

    def repository_of(self, model: str) -> str:
        return model.rpartition(":")[2]

    def needs(self, name: str, config: ModelConfig) -> list[tuple[str, ...]]:
        return needed_files(name, config)

    def memory_bytes(self, weights: dict[str, Path]) -> int:
        folder = weights["weights"]
        config = model_config(folder)
        is_half = str(config.get("dtype") or config.get("torch_dtype")).endswith("16")
        return round(MEMORY_FACTOR * (1 + is_half) * sum(path.stat().st_size for path in weight_files(folder)))

    def own_head(self, weights: dict[str, Path]) -> Head | None:
        # Loading takes seconds.
        if not is_classifier(model_config(weights["weights"])):
            return None
        from reelmill_extractors.backbones.hub_models import HubNetwork

        return HubNetwork(weights["weights"]).own_head()

    def is_text_aligned(self, weights: dict[str, Path]) -> bool:
        return knows_text(model_config(weights["weights"]))

    def text_encoder(self, weights: dict[str, Path]) -> TextEncoder:
        from reelmill_extractors.backbones.hub_models import HubNetwork

        return HubNetwork(weights["weights"]).text_encoder()
