"""Checking a config's label files against its samples, before a long extraction."""

from reelmill.config import Config
from reelmill.errors import count, listing, with_all_faults
from reelmill.labels import load_labels
from reelmill.labels.reading import Reading
from reelmill.utils.split_names import UNUSED


def check_labels(config: Config, samples: dict[str, str]) -> list[str]:
    """Refuse what training would refuse, and return notes on the rest. `samples` maps ids to files' names."""
    uses = dict.fromkeys(
        (tuple(each.labels or config.labels), each.is_multi_label)
        for each in config.experiments.values()
        if each.labels or config.labels
    )
    if config.labels and not config.experiments:
        uses = {(tuple(config.labels), True): None}
    reading = Reading.of(config)
    loaded = with_all_faults(lambda use: load_labels(use[0], config.folder, samples, use[1], reading), uses)
    notes = reading.notes
    for (sources, _), labels in loaded.items():
        if missing := dict.fromkeys(entry.video for entry in labels.unmatched if entry.split != UNUSED):
            notes.append(f"{listing(sources)} labels {count(len(missing), 'unknown sample')}: {listing(missing, 3)}.")
        if unlabelled := sorted(samples.keys() - labels.classes.keys()):
            notes.append(f"{listing(sources)} lacks {count(len(unlabelled), 'sample')}: {listing(unlabelled, 3)}.")
    return list(dict.fromkeys(notes))
