"""One person's joints from a box, by the mmpose package itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from reelmill.errors import UserError
from reelmill.operators import Device
from reelmill_extractors.checkpoints import load_strictly, read_state_dict
from reelmill_extractors.inference import Batched
from reelmill_extractors.pose.crop_estimator import CROPS_AT_ONCE_ON_A_CPU
from reelmill_extractors.pose.mmpose_config import own_configs

SCOPES = ("mmpose.", "mmdet.", "mmpretrain.")


def _check_references(path: Path, value: Any) -> None:
    """mmengine imports any dotted `type`, and mmpose runs any `from_file`."""
    if isinstance(value, Mapping):
        kind = value.get("type", "")
        if not isinstance(kind, str) or "." in kind.removeprefix(next((s for s in SCOPES if kind.startswith(s)), "")):
            raise UserError(f'{path}: the type "{kind}" would run code from outside mmpose. Use a registered name.')
        if "from_file" in value:
            own = own_configs() / "_base_" / "datasets" / Path(value["from_file"]).name
            if not own.is_file():
                raise UserError(
                    f"{path}: {value['from_file']} is not mmpose's own. Put its dataset_info in `metainfo`."
                )
            value["from_file"] = str(own)  # type: ignore[index]
    for child in value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ():
        _check_references(path, child)


class MmposeEstimator:
    def __init__(self, config_path: Path, weights: Path, device: Device) -> None:
        try:
            from mmengine import Config
            from mmengine.dataset import Compose
            from mmpose.apis import init_model
        except ImportError as error:
            raise UserError(f"mmpose cannot be imported ({error}). docs/operators.md says how to install it.") from None

        config = Config.fromfile(config_path, use_environment_variables=False, lazy_import=False)
        _check_references(config_path, dict(config.items()))
        if config.get("model", {}).get("type") != "TopdownPoseEstimator":
            raise UserError(f"{config_path} is not a top-down model: its type should be TopdownPoseEstimator.")
        # mmpose would unpickle the checkpoint, and fill missing weights at random.
        state = {
            name: tensor
            for name, tensor in read_state_dict(weights).items()
            if not name.startswith("data_preprocessor.")
        }
        self._model = load_strictly(init_model(config, device=device.name), state, weights, config_path.stem)
        self._prepare = Compose(config.test_dataloader.dataset.pipeline)
        self._batched = Batched(device, self._estimate, CROPS_AT_ONCE_ON_A_CPU)
        self.joints = self._model.dataset_meta["num_keypoints"]

    def __call__(self, people: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        return np.concatenate(self._batched(people))

    def _estimate(self, people: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        from mmengine.dataset import pseudo_collate

        # mmpose takes BGR.
        samples = []
        for frame, box in people:
            samples.append(
                {
                    "img": frame[..., ::-1].copy(),
                    "bbox": box[None].astype(np.float32),
                    "bbox_score": np.ones(1, np.float32),
                }
            )
        results = self._model.test_step(
            pseudo_collate([self._prepare(each | self._model.dataset_meta) for each in samples])
        )
        found = [result.pred_instances for result in results]
        keypoints = np.stack([np.column_stack([each.keypoints[0, :, :2], each.keypoint_scores[0]]) for each in found])
        return keypoints * (keypoints[..., 2:] > 0)
