"""A stream that is not stored, and is computed from its input when it is read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from reelmill.errors import SampleError, UserError
from reelmill.operators import Render, WholeStream
from reelmill.store.stream import RecipeStep, Stream, rows_within
from reelmill.streams import StreamType


@dataclass
class Rendered:
    name: str
    operator: WholeStream
    input_type: StreamType
    recipe: list[RecipeStep]
    source: Stream

    def read(self, column: str, slices: tuple[slice, ...]) -> np.ndarray:
        rows = rows_within(len(self.source), slices)
        part = slice(rows.start, rows.stop if rows.stop >= 0 else None, rows.step) if rows else slice(0)
        if column == "data":
            return self._render(part)
        if column == "valid":
            masks = [self.operator.validity(block.data) for block in Stream(self, slices).blocks()]
            return np.concatenate(masks) if masks and masks[0] is not None else np.ones(len(rows), bool)  # type: ignore[arg-type]
        return getattr(self.source, column)[part]

    def shape(self) -> tuple[int, ...]:
        return (len(self.source), *self._render(slice(0)).shape[1:])

    def overview(self, max_data_bytes: int) -> dict[str, Any]:
        self.source.preload()
        return {}

    def notes(self, name: str) -> Any:
        return self.recipe if name == "recipe" else self.source.provenance

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_render"}

    @cached_property
    def _render(self) -> Render:
        facts = self.source.provenance["source"]
        try:
            return self.operator.renderer(self.source.data, self.input_type, facts)
        except SampleError as error:
            raise UserError(f"{self.name} cannot be computed for {facts['name']}: {error}.") from None
