"""What every label format is read into."""

from dataclasses import dataclass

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
    # Where the clip lies in the video that it is cut from, if the sample may be either.
    cut: tuple[float, float] | None = None
    # A table may name a person and a session, say, or several people in one video.
    other_groups: frozenset[str] = frozenset()
    # Whether its segment is one of several samples in the video.
    is_own_sample: bool = False

    @property
    def sample_id(self) -> str:
        if not self.is_own_sample or not self.segment:
            return self.video
        start, end = (round(seconds, 3) for seconds in self.segment)
        return f"{self.video}@{start:.12g}-{end:.12g}"

    @property
    def groups(self) -> frozenset[str]:
        return self.other_groups | {self.group} if self.group else self.other_groups

    @property
    def is_point(self) -> bool:
        """One moment of an action is a segment of no length."""
        return self.segment is not None and self.segment[0] == self.segment[1]

    @property
    def is_ambiguous(self) -> bool:
        """THUMOS14 marks spans that its annotators could not decide. They are no class."""
        return self.segment is not None and self.label.casefold() == "ambiguous"
