"""What the user has said about their labels, and what they are told in return."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from reelmill.config import Config
from reelmill.config.schema import Classification
from reelmill.utils.split_names import split_name


@dataclass
class Reading:
    # A table's title -> its role.
    columns: Mapping[str, str] = field(default_factory=dict)
    # Of frame numbers and timecodes.
    fps: float | None = None
    # Those that are trained or tested on by name.
    named_splits: frozenset[str] = frozenset()
    # Whether the user has said that a cell may hold several classes.
    has_class_lists: bool = False
    # How the labels were understood. Readers add to it.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, config: Config) -> "Reading":
        experiments = config.experiments.values()
        names = []
        for each in experiments:
            for name in (each.train_split, each.test_split):
                if name:
                    names.append(name)
        has_class_lists = any(isinstance(each, Classification) and each.multi_label for each in experiments)
        return cls(config.label_columns, config.label_fps, frozenset(map(split_name, names)), has_class_lists)
