"""The names that people give to the splits of a dataset."""

import re

SPLIT_SPELLINGS = {"training": "train", "testing": "test", "val": "validation", "valid": "validation"}

SPLIT_IN_NAME = re.compile(
    r"((?:labels?|videos?|annotations?)[-_ .])?(train|training|val|valid|validation|test|testing)"
    r"([-_ .]?(set|data|split|list|labels?|videos?|clips))?",
    re.IGNORECASE,
)


def split_name(text: str) -> str:
    return SPLIT_SPELLINGS.get(text.casefold(), text.casefold())


def split_in_name(name: str) -> str | None:
    """The split that a folder or a file is called after, as in `Train`, `test_set` or `val_labels`."""
    match = SPLIT_IN_NAME.fullmatch(name)
    return split_name(match[2]) if match else None
