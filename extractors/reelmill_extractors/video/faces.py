"""The `faces` operator."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from reelmill.errors import UserError
from reelmill.operators import Compute, Device, NamesWeights, Selection, Transform
from reelmill.windows import Windows

# Faces are looked for at this size at most, and cut from the full frame.
SEARCH_SHORT_SIDE = 360
MIN_FACE_PIXELS = 24
MIN_YUNET_SCORE = 0.5
# A log level of OpenCV's.
ONLY_ERRORS = 2

# An RGB frame -> (faces, 4): left, top, width and height.
Detect = Callable[[np.ndarray], np.ndarray]


def _haar() -> Detect:
    import cv2

    cascade = cv2.CascadeClassifier(str(Path(cv2.data.haarcascades, "haarcascade_frontalface_alt2.xml")))
    options = {"minNeighbors": 4, "minSize": (MIN_FACE_PIXELS, MIN_FACE_PIXELS)}
    return lambda frame: np.reshape(
        cascade.detectMultiScale(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), **options), (-1, 4)
    )


def _yunet(path: Path) -> Detect:
    import cv2

    def detect(frame: np.ndarray) -> np.ndarray:
        detector.setInputSize(frame.shape[1::-1])
        _, faces = detector.detect(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        return np.zeros((0, 4)) if faces is None else faces[:, :4]

    # OpenCV 5 warns of a setting that YuNet's own class makes. Version 4.10 has the function at the top.
    set_log_level = getattr(cv2.utils, "logging", cv2).setLogLevel
    log_level = set_log_level(ONLY_ERRORS)
    try:
        detector = cv2.FaceDetectorYN.create(str(path), "", (320, 320), MIN_YUNET_SCORE)
        detect(np.zeros((320, 320, 3), np.uint8))
    except cv2.error:
        raise UserError(f"{path} is not a YuNet model. Give `weights: yunet.2023mar`.") from None
    finally:
        set_log_level(log_level)
    return detect


class Faces(Transform):
    """The largest face as (T, size, size, 3) uint8. Frames without one are dropped, and the rest keep their times."""

    version = 1
    takes = ("frames",)
    gives = "frames"
    is_sequential = True

    # A YuNet file. Without it, OpenCV's own Haar cascade finds frontal faces.
    weights: Annotated[str | None, NamesWeights()] = None
    size: int = Field(128, ge=16, le=1024)
    margin: float = Field(0.1, ge=0, le=2)

    def picture_size(self, input_size: tuple[int, int] | None) -> tuple[int, int]:
        return self.size, self.size

    def uses_gpu(self) -> bool:
        return False

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        import cv2

        cv2.setNumThreads(device.threads)
        detect = _yunet(weights["weights"]) if weights else _haar()

        def crop(frame: np.ndarray) -> np.ndarray | None:
            zoom = min(1.0, SEARCH_SHORT_SIDE / min(frame.shape[:2]))
            small = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            # A border lets the detectors find a face that the frame's edge cuts.
            border = min(small.shape[:2]) // 6
            boxes = (
                detect(cv2.copyMakeBorder(small, *[border] * 4, cv2.BORDER_CONSTANT)) - (border, border, 0, 0)
            ) / zoom
            if not len(boxes):
                return None
            left, top, width, height = max(boxes.tolist(), key=lambda box: (box[2] * box[3], box))
            side = round(max(width, height) * (1 + 2 * self.margin))
            square = cv2.getRectSubPix(frame, (side, side), (left + (width - 1) / 2, top + (height - 1) / 2))
            return cv2.resize(
                square, (self.size,) * 2, interpolation=cv2.INTER_AREA if side > self.size else cv2.INTER_LINEAR
            )

        def compute(windows: Windows) -> Selection:
            crops = [crop(frame) for frame in windows.rows]
            found = np.array([each for each in crops if each is not None])
            return Selection(found, np.array([each is not None for each in crops]), "no frame shows a face")

        return compute
