"""What every label format is read into."""

from dataclasses import dataclass

SPLIT_SPELLINGS = {"training": "train", "testing": "test", "val": "validation", "valid": "validation"}


def split_name(text: str) -> str:
    return SPLIT_SPELLINGS.get(text.casefold(), text.casefold())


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
