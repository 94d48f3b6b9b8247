"""What every label format is read into."""

import math
from dataclasses import dataclass
from functools import reduce

from reelmill.errors import UserError

# A last row or segment may reach a little past a video's end.
OVERRUN_SECONDS = 1.0


@dataclass(frozen=True)
class Entry:
    # As the labels name it. Once matched, the sample's id.
    video: str
    label: str
    # Samples of one group, such as a person or a source video, never straddle a split that reelmill makes.
    group: str | None
    split: str | None
    # For messages: `labels.csv:12`.
    place: str
    # Another name that the video may have.
    alias: str | None = None
    # For localisation: the action's start and end, and the video's length.
    segment: tuple[float, float] | None = None
    duration_seconds: float | None = None

    @property
    def is_ambiguous(self) -> bool:
        """THUMOS14 marks spans that its annotators could not decide. They are no class."""
        return self.segment is not None and self.label.casefold() == "ambiguous"


def read_segment(start: object, end: object, place: str) -> tuple[float, float]:
    """Times are seconds, with a decimal point or comma, or [hours:]minutes:seconds."""
    try:
        first, last = (
            reduce(lambda total, part: 60 * total + float(part), str(time).replace(",", ".").split(":"), 0.0)
            for time in (start, end)
        )
    except ValueError:
        raise UserError(f'{place}: "{start}" and "{end}" should be times in seconds.') from None
    if not -math.inf < first <= last < math.inf:
        raise UserError(f"{place}: a segment cannot run from {start} to {end}. Give its start and then its end.")
    return first, last
