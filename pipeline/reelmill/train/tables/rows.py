"""The rows of any table of results."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from reelmill.train.results import ClassificationResult, LocalizationResult, Result


class Row(NamedTuple):
    # "stream", "fusion", "localiser" or "baseline".
    kind: str
    name: str
    figures: Mapping[str, Any]

    @property
    def title(self) -> str:
        return f"{self.name} alone" if self.kind == "stream" else self.name


def rows_of(result: Result) -> list[Row]:
    """The single streams come first, and the baseline last."""
    if "model" in result:
        rows = [Row("localiser", cast(LocalizationResult, result)["model"], result)]
    else:
        classifier = cast(ClassificationResult, result)
        rows = [Row("stream", name, figures) for name, figures in classifier["streams"].items()]
        rows += [Row("fusion", name, figures) for name, figures in classifier["fusions"].items()]
    return [*rows, Row("baseline", "baseline", result["baseline_figures"])]
