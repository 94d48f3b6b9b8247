"""The settings that operators over snippets share."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from reelmill.operators import Transform
from reelmill.windows import Window

MAX_WINDOW_ROWS = 1024

EitherSpelling = BeforeValidator(lambda value: "center" if value == "centre" else value)
Precision = Literal["float32", "bfloat16", "float16"]


class SnippetOperator(Transform):
    mixes_samples = True

    window: int = Field(16, ge=1, le=MAX_WINDOW_ROWS)
    stride: int = Field(16, ge=1, le=10**9)
    edges: Annotated[Literal["drop", "center"], EitherSpelling] = "drop"

    def sliding_window(self) -> Window:
        return Window(self.window, self.stride, self.edges)
