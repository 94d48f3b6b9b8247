"""The config's labels, for the samples of an export."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from reelmill.config import Config
from reelmill.errors import UserError, listing
from reelmill.exports.selection import Selection
from reelmill.labels import official_splits
from reelmill.labels.spans import labelled_parts, overrunning
from reelmill.train.data.splits import LabelSource, labels_and_splits
from reelmill.utils.split_names import UNUSED
from reelmill.workspace.reader import StageStreams


class Action(NamedTuple):
    label: str
    # None for a label of the whole video.
    segment: tuple[float, float] | None

    def seconds(self, duration_seconds: float) -> list[float]:
        return list(self.segment or (0.0, duration_seconds))


@dataclass
class Video:
    # As in training: "train", "validation" or "test".
    role: str
    # As the labels call it.
    split: str
    actions: list[Action] = field(default_factory=list)
    ambiguous: list[tuple[float, float]] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return sorted({action.label for action in self.actions})


@dataclass
class Annotations:
    videos: dict[str, Video]
    # Also those of samples that are left out, so that a failed video moves no class's number.
    all_classes: list[str] = field(default_factory=list)
    # Whether the labels give any action's times.
    has_segments: bool = False

    @property
    def classes(self) -> list[str]:
        """For projects that insist on an example of each."""
        present = {label for video in self.videos.values() for label in video.labels}
        return [label for label in self.all_classes if label in present]

    def ids_in(self, role: str) -> list[str]:
        return [sample_id for sample_id, video in self.videos.items() if video.role == role]


def annotate(
    selection: Selection, streams: list[StageStreams], splits: tuple[str, ...] = ("train", "validation", "test")
) -> Annotations:
    """The samples that have all the streams, with the splits that `train` would use."""
    ids = selection.complete_ids(streams)
    label_source = _label_source(selection.config)
    if not label_source.sources and len({sample_id.rpartition("/")[0] for sample_id in ids}) == 1:
        selection.notes.append("There are no labels, so every sample is a test sample without annotations.")
        return Annotations({sample_id: Video("test", "test") for sample_id in ids})
    (name, sources), *others = official_splits(label_source.sources, selection.config.folder).items()
    if others:
        selection.notes.append(f"The labels hold several splits, and this is {name}. For another, name its list.")
        label_source = label_source._replace(sources=sources)
    labels, own_splits = labels_and_splits(selection.features, streams, label_source, True, selection.notes)
    selection.notes += labels.notes
    found = zip(labels.entries, own_splits.tolist(), strict=True)
    videos = {entry.video: Video(role, entry.split or role) for entry, role in found if role in splits}
    entries = [entry for entry in labels.everything if entry.video in videos and entry.label]
    uncut = labelled_parts((entry for entry in entries if entry.cut), streams[0].duration_seconds)
    for entry in entries:
        if entry.is_ambiguous and entry.segment:
            videos[entry.video].ambiguous.append(entry.segment)
        else:
            videos[entry.video].actions.append(
                Action(entry.label, entry.cut if entry.video in uncut else entry.segment)
            )
    selection.leave_out((e.video for e in labels.unmatched if e.split != UNUSED), "with labels but no file")
    selection.leave_out(set(ids) - videos.keys(), "without a label, or of another split")
    if not videos.keys() & ids:
        raise UserError(f"No labelled sample has {listing(s.name for s in streams)}. Run `reelmill run`.")
    complete = set(ids)
    if late := overrunning((entry for entry in entries if entry.video in complete), streams[0].duration_seconds):
        selection.notes.append(f"Segments run past the end of: {listing(late)}.")
    names = {entry.label for entry in labels.everything if entry.label and not entry.is_ambiguous}
    classes = sorted(names, key=int) if all(map(str.isdecimal, names)) else sorted(names)
    has_segments = any(entry.segment for entry in entries)
    return Annotations(
        {sample_id: videos[sample_id] for sample_id in ids if sample_id in videos}, classes, has_segments
    )


def _label_source(config: Config) -> LabelSource:
    """The config's labels, or else its experiments' own. Where they agree on the splits, those."""
    used = {
        LabelSource(tuple(each.labels or config.labels), each.train_split, each.test_split)
        for each in config.experiments.values()
        if not config.labels or each.labels in ([], config.labels)
    }
    if len({label_source.sources for label_source in used}) > 1:
        raise UserError(f"The experiments of {config.path} have different labels. Choose with --set labels=FILE.")
    return used.pop() if len(used) == 1 else LabelSource(used.pop().sources if used else tuple(config.labels))


def supervised(selection: Selection, annotations: Annotations) -> Annotations:
    """For detectors, whose training stops at a segment of no length, or at a video without a segment."""
    check_timed(selection, annotations)
    instants = []
    for sample_id, video in annotations.videos.items():
        lasting = [action for action in video.actions if not action.segment or action.segment[0] < action.segment[1]]
        if len(lasting) < len(video.actions):
            instants.append(sample_id)
        video.actions = lasting
    if instants:
        selection.notes.append(f"Left out the zero-length segments of: {listing(instants)}.")
    training = annotations.ids_in("train")
    empty = {sample_id for sample_id in training if not annotations.videos[sample_id].actions}
    if training and len(empty) == len(training):
        raise UserError(
            f"{selection.format_name} trains on segments, and the training videos are without any segment that has a "
            "length. Give their starts and ends, or export to cola or wtalc, which need none."
        )
    selection.leave_out(empty, f"without an action, which {selection.format_name} cannot train on")
    return replace(annotations, videos={key: video for key, video in annotations.videos.items() if key not in empty})


def check_timed(selection: Selection, annotations: Annotations) -> None:
    """For fully supervised formats. Labels without any time are of trimmed clips, which are one segment each."""
    actions = [(sample_id, action) for sample_id, video in annotations.videos.items() for action in video.actions]
    untimed = [sample_id for sample_id, action in actions if not action.segment]
    if untimed and annotations.has_segments:
        raise UserError(
            f"{selection.format_name} trains on segments, but {listing(dict.fromkeys(untimed), 3)} have labels "
            "without a start and an end. Add those, or export to cola or wtalc, which need none."
        )
    if untimed:
        selection.notes.append("The labels have no times, so each covers its whole video.")


def class_numbers(selection: Selection, annotations: Annotations) -> dict[str, int]:
    """For formats with one class a sample. It is -1 without labels."""
    numbers = {label: number for number, label in enumerate(annotations.all_classes)}
    if odd := [key for key, video in annotations.videos.items() if numbers and len(video.labels) != 1]:
        raise UserError(f"{selection.format_name} takes one class a sample, but {listing(odd, 3)} have more or none.")
    return {key: numbers[video.labels[0]] if numbers else -1 for key, video in annotations.videos.items()}
