"""Person boxes from any object-detection model that transformers can load."""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from reelmill.errors import UserError, listing
from reelmill.operators import Device
from reelmill_extractors.inference import Batched
from reelmill_extractors.pretrained import load_pretrained

PERSON_LABELS = ("person", "people", "human", "pedestrian")


class HubDetector:
    def __init__(self, folder: Path, short_side: int, min_score: float, device: Device) -> None:
        self._processor, model = load_pretrained(folder, AutoImageProcessor, AutoModelForObjectDetection, "detector")
        labels = model.config.id2label
        self._classes = [index for index, label in labels.items() if label.casefold() in PERSON_LABELS]
        if not self._classes:
            raise UserError(f"The detector in {folder} has no class for people, only {listing(labels.values(), 5)}.")
        # A model that was trained at one fixed size keeps it.
        is_flexible = self._processor.size.get("shortest_edge")
        self._sizing = {"size": {"shortest_edge": short_side, "longest_edge": 3 * short_side}} if is_flexible else {}
        self._model = model.to(device.name)
        self._min_score = min_score
        self._device = device.name
        self._batched = Batched(device, self._detect)

    def __call__(self, frames: list[np.ndarray]) -> list[np.ndarray]:
        """(H, W, 3) frames -> for each, (people, 5): left, top, right, bottom and score."""
        return [boxes for part in self._batched(frames) for boxes in part]

    def _detect(self, frames: list[np.ndarray]) -> list[np.ndarray]:
        inputs = self._processor(images=frames, return_tensors="pt", input_data_format="channels_last", **self._sizing)
        height, width, _ = frames[0].shape
        results = self._processor.post_process_object_detection(
            self._model(**inputs.to(self._device)),
            threshold=self._min_score,
            target_sizes=[(height, width)] * len(frames),
        )
        people = []
        for result in results:
            found = torch.cat([result["boxes"], result["scores"][:, None]], dim=1).cpu().numpy()
            people.append(
                found[np.isin(result["labels"].cpu(), self._classes)].clip(0, (width, height, width, height, 1))
            )
        return people
