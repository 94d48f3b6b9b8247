"""Finding the stage that can answer a question, and its network's head."""

from collections.abc import Callable
from pathlib import Path

from reelmill.config import Config
from reelmill.errors import UserError, listing, suggestion
from reelmill.heads import Backbone, Head, TextBackbone, TextEncoder
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest
from reelmill.workspace.keys import Recipes

TEXT_CURE = "Add a `video_features` stage with X-CLIP, CLIP or SigLIP, such as microsoft/xclip-base-patch32."


def own_head(config: Config, stage: str) -> Head | None:
    operator = config.stages[stage].operator
    return operator.own_head(_weights(config, stage)) if isinstance(operator, Backbone) else None


def is_text_aligned(config: Config, stage: str) -> bool:
    operator = config.stages[stage].operator
    return isinstance(operator, TextBackbone) and operator.is_text_aligned(_weights(config, stage))


def check_text_aligned(config: Config, stage: str) -> None:
    if not is_text_aligned(config, stage):
        raise UserError(f"The model of {stage} knows no text. {TEXT_CURE}")


def text_encoder(config: Config, stage: str) -> TextEncoder:
    check_text_aligned(config, stage)
    operator = config.stages[stage].operator
    assert isinstance(operator, TextBackbone)
    return operator.text_encoder(_weights(config, stage))


def text_stage(config: Config, named: str | None) -> str:
    return _only_stage(config, named, lambda stage: is_text_aligned(config, stage), f"knows text. {TEXT_CURE}")


def backbone_stage(config: Config, named: str | None) -> str:
    cure = "is a network's features. Add one, such as `i3d`."
    return _only_stage(config, named, lambda stage: isinstance(config.stages[stage].operator, Backbone), cure)


def _only_stage(config: Config, named: str | None, suits: Callable[[str], bool], lack: str) -> str:
    if named and named not in config.stages:
        raise UserError(f'{config.path} has no stage "{named}". {suggestion(named, config.stages)}')
    found = [named] if named else [name for name, stage in config.stages.items() if stage.is_stored and suits(name)]
    if not found:
        raise UserError(f"No stored stage of {config.path} {lack}")
    if len(found) > 1:
        raise UserError(f"That could be asked of {listing(found)}. Say which, as in --stage {found[0]}.")
    return found[0]


def _weights(config: Config, stage: str) -> dict[str, Path]:
    return Recipes(config, StageManifest(Store(config.store), config.folder)).fetch(stage)
