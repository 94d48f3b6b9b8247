"""Finding actions in new files with a saved experiment."""

from collections.abc import Sequence

from reelmill.errors import UserError
from reelmill.evaluation.segments import as_results
from reelmill.train.data.inputs import Input
from reelmill.train.localize.finding import build_localizer, find_actions
from reelmill.train.localize.localizer import Localizer
from reelmill.train.localize.record import LocalizerRecord
from reelmill.train.localize.sequences import Videos
from reelmill.train.results import PredictedSegments, Wanted
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.saved.new_samples import NewSamples


def saved_localizers(saved: SavedExperiment, record: LocalizerRecord) -> list[Localizer]:
    """One for each seed."""
    return [build_localizer(record.design, saved.state(f"{seed}.")) for seed in record.seeds]


class SegmentPredictor:
    def __init__(self, saved: SavedExperiment) -> None:
        self._saved = saved
        self._record = saved.read(LocalizerRecord)
        self._localizers = saved_localizers(saved, self._record)
        self.classes = self._record.classes

    def inputs(self, wanted: Wanted) -> Sequence[Input]:
        if wanted.method:
            raise UserError(
                f'{self._saved.folder} has no method "{wanted.method}": a localiser has only one. Leave out the method.'
            )
        if wanted.window_seconds:
            raise UserError(f"{self._saved.name} is a localiser, which finds the times itself. Leave out the window.")
        return self._record.design.inputs

    def __call__(self, samples: NewSamples, wanted: Wanted) -> PredictedSegments:
        record = self._record
        videos = Videos([samples.streams.get(spec.name) for spec in record.design.inputs], record.design, samples.ids)
        segments = []
        rows = {}
        for index, sample_id in enumerate(samples.ids):
            found = find_actions(self._localizers, videos[index])
            segments += found.as_segments(sample_id, record.classes)
            if wanted.rows:
                rows[sample_id] = found.curves.rows
        if record.threshold and not wanted.all_segments:
            segments = [segment for segment in segments if segment.score >= record.threshold]
        result: PredictedSegments = {
            **as_results(samples.ids, segments),
            "failed": samples.failed,
            "threshold": record.threshold,
        }
        if wanted.rows:
            result["classes"] = record.classes
            result["rows"] = rows
        return result
