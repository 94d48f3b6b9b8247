"""Checking a config's label files against its samples, before a long extraction."""

from reelmill.config import Config
from reelmill.errors import count, listing, with_all_faults
from reelmill.labels import load_labels, official_splits
from reelmill.labels.reading import Reading
from reelmill.utils.split_names import UNUSED


def check_labels(config: Config, samples: dict[str, str]) -> list[str]:
    """Refuse what training would refuse, and return notes on the rest. `samples` maps ids to files' names."""
    uses = {}
    for each in config.experiments.values():
        if sources := each.labels or config.labels:
            for split in official_splits(sources, config.folder).values():
                uses[split, each.is_multi_label, each.has_segment_samples] = sources
    if config.labels and not config.experiments:
        uses = {(split, True, False): config.labels for split in official_splits(config.labels, config.folder).values()}
    reading = Reading.of(config)
    loaded = with_all_faults(lambda use: load_labels(use[0], config.folder, samples, use[1], reading, use[2]), uses)
    notes = reading.notes
    for use, labels in loaded.items():
        name = listing(uses[use])
        if missing := dict.fromkeys(entry.video for entry in labels.unmatched if entry.split != UNUSED):
            notes.append(f"{name} labels {count(len(missing), 'unknown sample')}: {listing(missing, 3)}.")
        if unlabelled := sorted(samples.keys() - {entry.video for entry in labels.entries}):
            notes.append(f"{name} lacks {count(len(unlabelled), 'sample')}: {listing(unlabelled, 3)}.")
    return list(dict.fromkeys(notes))
