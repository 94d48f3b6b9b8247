"""What a training batch holds of its videos. They play at random speeds, and batches are of like lengths."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from reelmill.train.data.steps import Steps
from reelmill.train.localize.sequences import Videos

MAX_BATCH = 16
# Lengths are blurred by this much before sorting, so that batches differ from epoch to epoch.
LENGTH_JITTER = 0.2
MAX_SPEED_CHANGE = 0.2

# A video's index, the (T,) middles of the excerpt's rows among the video's, and their step -> (T, ...) labels.
RowLabels = Callable[[int, np.ndarray, float], np.ndarray]


def by_length(
    indices: np.ndarray, lengths: np.ndarray, batch_rows: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Batches of about `batch_rows` at most, or of one video."""
    order = indices[np.argsort(lengths[indices] * random.uniform(1 - LENGTH_JITTER, 1 + LENGTH_JITTER, len(indices)))]
    loads = np.maximum(lengths[order] / batch_rows, 1 / MAX_BATCH).clip(max=1).cumsum()
    numbers = np.ceil(loads * np.ceil(loads[-1]) / loads[-1] - 1e-6)
    batches = np.split(order, np.flatnonzero(np.diff(numbers)) + 1)
    return [batches[index] for index in random.permutation(len(batches))]


@dataclass
class Excerpts:
    """A video of over `max_rows` is cut where there are `row_labels`, which come as a last stream.

    Without them it is thinned, since its actions may be anywhere.
    """

    videos: Videos
    samples: np.ndarray
    # By the index in the dataset.
    lengths: np.ndarray
    max_rows: int
    batch_rows: int
    row_labels: RowLabels | None = None

    def shuffle(self, random: np.random.Generator) -> list[np.ndarray]:
        """An epoch has about as many rows as the videos."""
        samples = self.samples
        if self.row_labels:
            samples = samples.repeat((self.lengths[samples] / self.max_rows).round().clip(1).astype(int))
        return by_length(samples, self.lengths.clip(max=self.max_rows), self.batch_rows, random)

    def load(self, batches: list[np.ndarray]) -> Iterator[list[Steps]]:
        for batch in batches:
            by_stream = list(zip(*map(self._excerpt, batch.tolist()), strict=True))
            # A last stream of labels has one value a row.
            readings = [*self.videos.readings, 1]
            rows = _round_length(max(len(excerpt.mask) for excerpt in by_stream[0]) // readings[0])
            yield [_padded(excerpts, rows * count) for excerpts, count in zip(by_stream, readings, strict=False)]

    def _excerpt(self, index: int) -> list[Steps]:
        rows = int(self.lengths[index])
        speed_draw, place_draw, phase = torch.rand(3).tolist()
        speed = 1 + MAX_SPEED_CHANGE * (2 * speed_draw - 1)
        count = max(2, min(round(rows / speed), self.max_rows))
        step_rows = rows / count
        first = 0.0
        if self.row_labels and step_rows > speed:
            step_rows = speed
            # An excerpt that would stick out is moved in, so that a video's ends are seen as often as its middle.
            first = np.clip(place_draw * rows - count * speed / 2, 0, rows - count * speed)
        starts = first + np.arange(count) * step_rows

        excerpt = []
        for stream, readings in zip(self.videos[index], self.videos.readings, strict=True):
            # Thinning skips whole rows, so that the readings within one keep their rate.
            within = np.arange(readings) * min(step_rows, 1 + MAX_SPEED_CHANGE)
            shift = (0.5 if self.row_labels else phase) * step_rows
            picked = (starts[:, None] * readings + within + shift).ravel().astype(int).clip(max=rows * readings - 1)
            excerpt.append(Steps(stream.values[0, picked], stream.mask[0, picked], stream.span[0]))
        if self.row_labels:
            labels = torch.from_numpy(self.row_labels(index, starts + step_rows / 2, step_rows))
            excerpt.append(Steps(labels, torch.ones(count, dtype=torch.bool), excerpt[0].span))
        return excerpt


def _round_length(rows: int) -> int:
    """Up by an eighth at most. A convolution's kernel is compiled anew for each shape."""
    step = 1 << max(0, rows.bit_length() - 4)
    return -(-rows // step) * step


def _padded(excerpts: tuple[Steps, ...], length: int) -> Steps:
    first = excerpts[0]
    values = first.values.new_zeros(len(excerpts), length, *first.values.shape[1:])
    mask = first.mask.new_zeros(len(excerpts), length)
    for number, excerpt in enumerate(excerpts):
        values[number, : len(excerpt.mask)] = excerpt.values
        mask[number, : len(excerpt.mask)] = excerpt.mask
    return Steps(values, mask, torch.stack([excerpt.span for excerpt in excerpts]))
