"""A first round that learns from one moment of each action."""

import numpy as np
from torch import Tensor

from reelmill.train.data.steps import Steps
from reelmill.train.localize.auto import Auto


def point_labels(points: np.ndarray, moments: np.ndarray, classes: int, classes_compete: bool) -> np.ndarray:
    """(T, 2, classes) zeros and ones: the classes that each row may be, and those that it is known to be.

    `points` are (points, 3) in the order of time, and the (T,) `moments` are the rows' middles, in rows.
    """
    labels = np.zeros((len(moments), 2, classes), np.float32)
    if not len(points):
        return labels
    numbers = points[:, 0].astype(int)
    rows = np.arange(len(moments))
    following = np.searchsorted(points[:, 1], moments)
    if classes_compete:
        # An action reaches no further than the next one's point.
        labels[rows, 0, numbers[(following - 1).clip(0)]] = 1
        labels[rows, 0, numbers[following.clip(max=len(points) - 1)]] = 1
    else:
        labels[:, 0, numbers] = 1
    edges = np.append(moments, 2 * moments[-1] - moments[-2]) - (moments[1] - moments[0]) / 2
    at = np.searchsorted(edges, points[:, 1], side="right") - 1
    is_inside = (at >= 0) & (at < len(moments))
    labels[at[is_inside], :, numbers[is_inside]] = 1
    return labels


class FromPoints(Auto):
    """The last stream holds `point_labels`."""

    def allowed(self, streams: list[Steps], targets: Tensor) -> Tensor:
        return streams[-1].values[:, :, 0]

    def evidence(self, log_rows: Tensor, embedded: Steps, streams: list[Steps], targets: Tensor) -> Tensor:
        is_known = streams[-1].values[:, :, 1] * embedded.mask[..., None]
        return -(log_rows * is_known).sum() / is_known.sum().clamp(min=1)
