"""What a sample's page shows along its timeline: features, and a localiser's findings."""

from typing import NamedTuple

import numpy as np

from reelmill.config import Config
from reelmill.errors import UserError
from reelmill.heads import Head
from reelmill.labels import load_labels
from reelmill.labels.reading import Reading
from reelmill.meaning.naming import NamedSpan, named_sample
from reelmill.report.drawing import feature_picture, png
from reelmill.report.films import Span
from reelmill.store.stream import Stream
from reelmill.workspace.alignment import rows_at
from reelmill.workspace.reader import Features

COLUMNS = 1200
MAX_CLASSES = 8
ANY_ACTION = "any action"


class Strip(NamedTuple):
    stage: str
    shape: tuple[int, ...]
    png: bytes


class Bar(NamedTuple):
    start_seconds: float
    end_seconds: float
    score: float = 1.0


class Lane(NamedTuple):
    """One class. `activation` holds (seconds, value) pairs."""

    label: str
    activation: list[tuple[float, float]]
    predicted: list[Bar]
    true: list[Bar]


def strip(stage: str, stream: Stream, span: Span) -> Strip:
    seconds = span.start_seconds + (np.arange(COLUMNS) + 0.5) / COLUMNS * span.seconds
    rows, covered = rows_at(seconds, stream.start_seconds, stream.end_seconds)
    used, columns = np.unique(rows, return_inverse=True)
    picture = feature_picture(stream.take(used).reshape(len(used), -1))[:, columns]
    alpha = np.broadcast_to(255 * covered, picture.shape[:2]).astype(np.uint8)
    return Strip(stage, stream.shape, png(np.dstack([picture, alpha])))


def class_track(stream: Stream, head: Head, span: Span) -> list[NamedSpan]:
    """The best class of each stretch. A long span is thinned."""
    part = stream.between(*span)
    return named_sample(part[:: len(part) // COLUMNS + 1], head)["spans"] if len(part) else []


def lanes(config: Config, features: Features, experiment: str, sample_id: str) -> list[Lane]:
    """Any action, the true classes, and then those that are found most surely."""
    from reelmill.train.localize.finding import find_actions
    from reelmill.train.localize.predicting import saved_localizers
    from reelmill.train.localize.record import LocalizerRecord
    from reelmill.train.localize.sequences import Videos
    from reelmill.train.localize.threshold import USUAL_THRESHOLD
    from reelmill.train.saved.finding import latest_folder
    from reelmill.train.saved.folder import SavedExperiment
    from reelmill.train.saved.records import Extraction

    saved = SavedExperiment(latest_folder(config, experiment))
    keys = saved.read(Extraction).keys
    if any(name not in features or features[name].key != key for name, key in keys.items()):
        raise UserError(f"{experiment} was trained on other features than these. Run `reelmill train {experiment}`.")
    record = saved.read(LocalizerRecord)
    design = record.design
    localizers = saved_localizers(saved, record)
    video = Videos([features[spec.name] for spec in design.inputs], design, [sample_id])[0]
    curves, found = find_actions(localizers, video)
    rows = curves.rows
    found = found[np.argsort(-found[:, 3], kind="stable")]
    shown = found[found[:, 3] >= (record.threshold or USUAL_THRESHOLD)]
    classes = record.classes
    truth = _truth(config, features, experiment, sample_id)
    ranked = [classes[int(number)] for number in (shown if len(shown) else found[:1])[:, 0]]
    # Each point is the highest of its rows, so that thinning hides no short action.
    firsts = np.arange(0, len(rows), len(rows) // (4 * COLUMNS) + 1)
    seconds = ((firsts + np.diff(firsts, append=len(rows)) / 2) * curves.seconds / len(rows)).tolist()
    peaks = np.maximum.reduceat(rows, firsts)
    result = []
    if len(classes) > 1:
        result.append(Lane(ANY_ACTION, list(zip(seconds, peaks[:, -1].tolist(), strict=True)), [], []))
    for label in list(dict.fromkeys([*truth, *ranked]))[: max(MAX_CLASSES, len(truth))]:
        number = classes.index(label) if label in classes else None
        values = [] if number is None else peaks[:, number].tolist()
        predicted = [Bar(*each[1:]) for each in shown.tolist() if each[0] == number]
        result.append(Lane(label, list(zip(seconds, values, strict=False)), predicted, truth.get(label, [])))
    return result


def _truth(config: Config, features: Features, experiment: str, sample_id: str) -> dict[str, list[Bar]]:
    settings = config.experiments[experiment]
    truth = dict[str, list[Bar]]()
    names = {key: item.name for key, item in features[settings.inputs[0]].samples.items()}
    for entry in load_labels(
        settings.labels or config.labels, config.folder, names, True, Reading.of(config)
    ).everything:
        if entry.video == sample_id and entry.label:
            truth.setdefault(entry.label, []).extend([Bar(*entry.segment)] if entry.segment else [])
    return truth
