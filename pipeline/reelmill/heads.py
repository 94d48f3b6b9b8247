"""What a stage's network can say of its stored rows: its own classes, or how well they match a text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Head(NamedTuple):
    """A linear classifier of rows. `weight` is (classes, D), and `bias` is (classes,)."""

    classes: list[str]
    weight: np.ndarray
    bias: np.ndarray
    # For texts, whose weights have a length of 1: the factor from cosines to logits.
    cosine_scale: float | None = None

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """(T, ..., D) -> (T, classes): logits, or cosines with texts. Crops and grid cells are averaged."""
        if rows.ndim > 2:
            rows = rows.reshape(len(rows), -1, rows.shape[-1]).mean(axis=1)
        products = rows @ self.weight.T
        if self.cosine_scale is None:
            return products + self.bias
        return products / np.sqrt(np.vecdot(rows, rows)).clip(1e-12)[:, None]

    def logits(self, rows: np.ndarray) -> np.ndarray:
        return self.scores(rows) * (self.cosine_scale or 1)


TextEncoder = Callable[[Sequence[str]], Head]


class Backbone(ABC):
    """Mixed into an operator whose rows are a network's features. `weights` are what `setup` gets."""

    @abstractmethod
    def own_head(self, weights: dict[str, Path]) -> Head | None:
        """The classes that these weights were trained on, if any."""


class TextBackbone(Backbone):
    """One that may have a text encoder."""

    @abstractmethod
    def is_text_aligned(self, weights: dict[str, Path]) -> bool: ...

    @abstractmethod
    def text_encoder(self, weights: dict[str, Path]) -> TextEncoder: ...
