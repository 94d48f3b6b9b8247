"""Finding actions in new files with a saved experiment."""

from reelmill.errors import UserError
from reelmill.evaluation.segments import as_results
from reelmill.train.localize.fitting import as_segments, build_localizer, find_segments
from reelmill.train.localize.localizer import Localizer
from reelmill.train.localize.record import LocalizerRecord
from reelmill.train.localize.sequences import Videos
from reelmill.train.results import PredictedSegments
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.saved.new_samples import NewFiles, extracted


def saved_localizers(saved: SavedExperiment, record: LocalizerRecord) -> list[Localizer]:
    """One for each seed."""
    return [build_localizer(record.design, saved.state(f"{seed}.")) for seed in record.seeds]


def predict_segments(saved: SavedExperiment, files: NewFiles, method: str | None) -> PredictedSegments:
    if method:
        raise UserError(f'{saved.folder} has no method "{method}": a localiser has only one. Leave out the method.')
    record = saved.read(LocalizerRecord)
    localizers = saved_localizers(saved, record)
    segments = []
    with extracted(saved, files, record.design.inputs) as samples:
        streams = [samples.streams.get(spec.name) for spec in record.design.inputs]
        videos = Videos(streams, record.design, samples.ids)
        for index, sample_id in enumerate(samples.ids):
            segments += as_segments(sample_id, find_segments(localizers, videos[index]), record.classes)
    return {**as_results(samples.ids, segments), "failed": samples.failed}
