"""The names that people give to the splits of a dataset."""

import re

from reelmill.utils.tables import title_words

SPLITS = ("train", "validation", "test")
# Of samples that take no part.
UNUSED = "unused"
SPLIT_SPELLINGS = {
    "training": "train",
    "trn": "train",
    "testing": "test",
    "tst": "test",
    **dict.fromkeys(("val", "valid", "validate", "dev", "devel", "development"), "validation"),
    **dict.fromkeys(("none", "ignore", "ignored", "exclude", "excluded", "skip", "discard"), UNUSED),
}

SPLIT_IN_NAME = re.compile(
    r"((?:labels?|videos?|annotations?)[-_ .])?(train|training|val|valid|validate|validation|test|testing)"
    r"([-_ .]?(set|data|split|list|labels?|videos?|clips))?",
    re.IGNORECASE,
)


def split_name(text: str) -> str:
    return SPLIT_SPELLINGS.get(text.casefold(), text.casefold())


def split_in_name(name: str) -> str | None:
    """The split that a folder or a file is called after, as in `Train`, `test_set` or `val_labels`."""
    match = SPLIT_IN_NAME.fullmatch(name)
    return split_name(match[2]) if match else None


def split_among_words(name: str) -> str | None:
    """The one split that a longer name mentions, as in `EPIC_100_train` or `kinetics-400_val`."""
    mentioned = {split_name(word) for word in title_words(name)} & set(SPLITS)
    return mentioned.pop() if len(mentioned) == 1 else None
