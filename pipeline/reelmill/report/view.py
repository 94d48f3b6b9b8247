"""One sample's page: everything that is known of it, on one timeline."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from reelmill.config import Config
from reelmill.config.schema import Localization
from reelmill.config.stages import chain_to
from reelmill.errors import MachineError, UserError, suggestion
from reelmill.meaning.stage_heads import own_head
from reelmill.report.films import Span
from reelmill.report.pages import check_replaceable, write_page
from reelmill.report.panes import Pane, Panes
from reelmill.report.tracks import class_track, lanes, strip
from reelmill.sources.lookup import SampleLookup
from reelmill.store.stream import Stream
from reelmill.utils.progress import say
from reelmill.workspace.reader import Features

MAX_NAME_LENGTH = 150


def write_view(config: Config, sample: str, page: Path | None, start_seconds: float, end_seconds: float | None) -> Path:
    features = Features(config)
    notes = list[str]()
    sample_id, streams = _find(features, sample, notes)
    plain_name = re.sub(r"[^\w.-]", "_", sample_id)[-MAX_NAME_LENGTH:]
    page = page or config.path.parent / "views" / f"{plain_name}.html"
    check_replaceable(page)
    span = _span(streams, start_seconds, end_seconds)
    items = {s.name: features[name].samples[sample_id] for name in streams for s in chain_to(name, config.stages)}
    panes = list[Pane]()
    strips = []
    drawer = Panes(config, span, items, sample_id)
    painters = {"flow": drawer.flow, "boxes": drawer.boxes, "pose": drawer.pose, "heatmaps": drawer.heatmaps}
    # Several stages may decode one file, and it is shown once.
    sources = {
        (config.stages[name].op, items[name].content): name for name in reversed(items) if not config.stages[name].input
    }
    for name, stage in config.stages.items():
        kind = stage.operator.gives
        stream = streams.get(name)
        with _noting(notes):
            if kind in ("frames", "depth"):
                panes += [drawer.frames(name)] if name in sources.values() or (stage.input and stream) else []
            elif stream and kind in painters:
                panes.append(painters[kind](name, stream))
            elif stream and stage.type.with_axes(stream.shape[1:]).has_joints:
                panes.append(drawer.skeleton(name, stream))
            elif stream and len(stream) > 1:
                strips.append(strip(name, stream, span))
            elif stream:
                notes.append(f"{name} has one row, so nothing to show over time.")
    class_tracks = {}
    for name, stream in streams.items():
        with _noting(notes):
            if head := own_head(config, name):
                class_tracks[name] = class_track(stream, head, span)
    localizers = {}
    for name, experiment in config.experiments.items():
        if isinstance(experiment, Localization) and streams.keys() & experiment.inputs:
            with _noting(notes):
                localizers[name] = lanes(config, features, name, sample_id)
    notes += [f"The video is damaged: {damage}." for damage in {s.damage for s in streams.values()} if damage]
    for note in notes:
        say(note)
    values: dict[str, object] = {
        "panes": [pane for pane in panes if pane.film],
        "strips": strips,
        "localizers": localizers,
        "class_tracks": class_tracks,
    }
    try:
        write_page(page, "view.html", title=sample_id, span=span, ticks=_ticks(span), notes=notes, **values)
    except OSError as error:
        raise MachineError(f"{page} cannot be written: {error.strerror}. Name another file with -o.") from None
    return page


@contextmanager
def _noting(notes: list[str]) -> Iterator[None]:
    """A part that cannot be shown does not cost the page."""
    try:
        yield
    except UserError as error:
        notes += [] if str(error) in notes else [str(error)]


def _find(features: Features, sample: str, notes: list[str]) -> tuple[str, dict[str, Stream]]:
    stages = []
    streams = {}
    for name in features:
        with _noting(notes):
            stages.append(features[name])
    names = {key: item.name for stage in stages for key, item in stage.samples.items()}
    if not names:
        raise UserError(notes[0] if notes else "Nothing is stored. Run `reelmill run` first.")
    if not (sample_id := SampleLookup(names.items()).find(sample)):
        raise UserError(f'There is no sample "{sample}". {suggestion(sample, names)}')
    for stage in (stage for stage in stages if sample_id in stage.samples):
        with _noting(notes):
            streams[stage.name] = stage[sample_id]
    if not streams:
        raise UserError(notes[-1])
    return sample_id, streams


def _span(streams: dict[str, Stream], start_seconds: float, end_seconds: float | None) -> Span:
    ends = [s.provenance["source"].get("duration_seconds") or float(s.end_seconds[-1]) for s in streams.values()]
    length = max(filter(np.isfinite, ends), default=1.0)
    span = Span(max(start_seconds, 0), length if end_seconds is None else min(end_seconds, length))
    if not span.seconds > 0:
        raise UserError(f"--start should be before --end, and within the sample's {length:.1f} s.")
    return span


def _ticks(span: Span) -> list[float]:
    """About ten round times."""
    power = 10 ** np.floor(np.log10(span.seconds / 10))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 10 >= span.seconds)
    return (np.arange(np.ceil(span.start_seconds / step), span.end_seconds / step - 0.3) * step).round(6).tolist()
