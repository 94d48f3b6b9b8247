"""Person boxes from YOLOX or RTMDet in an ONNX file."""

from pathlib import Path

import cv2
import numpy as np

from reelmill.errors import UserError
from reelmill.operators import Device
from reelmill_extractors.inference import Batched, normalised
from reelmill_extractors.networks.onnx_network import OnnxNetwork

GROUND = 114
# The mean and the spread of blue, green and red.
YOLOX_LEVELS = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
RTMDET_LEVELS = (103.53, 116.28, 123.675), (57.375, 57.12, 58.395)
STRIDES = (8, 16, 32)
PERSON = 0
DUPLICATE_OVERLAP = 0.45
# For a model that takes any size.
DEFAULT_SIDE = 640
PICTURES_AT_ONCE_ON_A_CPU = 4


class OnnxDetector:
    def __init__(self, path: Path, min_score: float, device: Device) -> None:
        self._path = path
        self._network = OnnxNetwork(path, device)
        self._height, self._width = (side or DEFAULT_SIDE for side in self._network.size)
        # Their exports have the same inputs and outputs, but only RTMDet has this gate on its channels.
        self._levels = RTMDET_LEVELS if "HardSigmoid" in self._network.operators else YOLOX_LEVELS
        self._min_score = min_score
        self._device = device.name
        self._batched = Batched(device, self._detect, PICTURES_AT_ONCE_ON_A_CPU)
        # Each prediction's column, row and stride, in the order of YOLOX's output.
        self._cells = np.array(
            [(x, y, s) for s in STRIDES for y in range(self._height // s) for x in range(self._width // s)]
        )
        # A model of another kind is refused before any video is read.
        self([np.zeros((32, 32, 3), np.uint8)])

    def __call__(self, frames: list[np.ndarray]) -> list[np.ndarray]:
        """(H, W, 3) frames -> for each, (people, 5): left, top, right, bottom and score."""
        return [boxes for part in self._batched(frames) for boxes in part]

    def _detect(self, frames: list[np.ndarray]) -> list[np.ndarray]:
        height, width, _ = frames[0].shape
        zoom = min(self._height / height, self._width / width)
        size = max(1, int(width * zoom)), max(1, int(height * zoom))
        pictures = np.full((len(frames), self._height, self._width, 3), GROUND, np.uint8)
        for picture, frame in zip(pictures, frames, strict=True):
            picture[: size[1], : size[0]] = cv2.cvtColor(cv2.resize(frame, size), cv2.COLOR_RGB2BGR)
        results = self._network(normalised(pictures, *self._levels, self._device))
        found = (self._people(outputs) / (zoom, zoom, zoom, zoom, 1) for outputs in results)
        return [boxes.clip(0, (width, height, width, height, 1)) for boxes in found]

    def _people(self, outputs: list[np.ndarray]) -> np.ndarray:
        shapes = [each.shape for each in outputs]
        if len(shapes) == 1 and shapes[0][:2] == (1, len(self._cells)) and shapes[0][-1] > 5:
            return self._from_cells(outputs[0][0])
        # mmdeploy's exports end with finished boxes, and their classes.
        # Its detectors that are built on ReLUs, such as Faster R-CNN, want other pixels than these two.
        is_built_on_relus = self._network.operators["Relu"] > self._network.operators["Sigmoid"]
        if len(shapes) == 2 and shapes[0] == (*shapes[1], 5) and not is_built_on_relus:
            boxes, classes = outputs
            return boxes[(classes == PERSON) & (boxes[..., 4] > self._min_score)]
        raise UserError(
            f"{self._path} is not a YOLOX detector, nor RTMDet, by its layers and its outputs of the shapes {shapes}. "
            "Give a name from `reelmill weights`, or a model on the hub."
        )

    def _from_cells(self, predictions: np.ndarray) -> np.ndarray:
        """(cells, 5 + classes): the centre, the logarithm of the size, the chance of any object, and of each class."""
        # Offsets from a cell are small. Centres in pixels lie all over the picture.
        if np.median(predictions[:, :2]) > min(self._height, self._width) / 4:
            raise UserError(
                f"{self._path} gives boxes that are decoded already. Export YOLOX without --decode_in_inference."
            )
        scores = predictions[:, 4] * predictions[:, 5 + PERSON]
        likely = scores > self._min_score
        cells = self._cells[likely]
        sizes = np.exp(predictions[likely, 2:4]) * cells[:, 2:]
        corners = (predictions[likely, :2] + cells[:, :2]) * cells[:, 2:] - sizes / 2
        kept = cv2.dnn.NMSBoxes(np.hstack([corners, sizes]), scores[likely], 0, DUPLICATE_OVERLAP)
        return np.column_stack([corners, corners + sizes, scores[likely]])[np.array(kept, int)]
