"""Cutting a long job into segments, so that it can be resumed and shared out, and still equal the whole.

Segments are counted in the rows of the job's root. A stage's row belongs to the segment in which its stride starts.
"""

import math
from collections.abc import Callable
from functools import partial

from reelmill.extraction.jobs import Job, ResolvedStage, Segmentation, SegmentRange
from reelmill.operators import Source, Transform
from reelmill.store.layout import Store
from reelmill.store.segment_files import SegmentFiles
from reelmill.store.stream_file import open_stream
from reelmill.windows import Window

# Each job reads the file from its start, and may have to decode it from there. More would mostly repeat that.
MAX_JOBS_A_FILE = 16
# A broken header may state years.
MAX_ROWS = 10**7

Stages = dict[str, ResolvedStage]


def _window(stage: ResolvedStage) -> Window | None:
    """None for a stage that needs all the rows before."""
    operator = stage.operator
    return operator.sliding_window() if isinstance(operator, Transform) and not operator.is_sequential else None


def _windows(job: Job, name: str, stages: Stages) -> list[Window | None]:
    return [_window(stages[each]) for each in job.chain(name, stages)[:-1]]


def boundaries(job: Job, name: str, stages: Stages, segment_rows: int) -> Callable[[int], int]:
    """A function from a segment to this stage's first row in it."""
    stride = math.prod(window.stride for window in _windows(job, name, stages) if window)
    return lambda segment: -(-segment * segment_rows // stride)


def first_rows(job: Job, stages: Stages) -> dict[str, int]:
    """The row at which each stage and its root start: earlier than the job's segments, where windows reach back."""
    if job.segments is None:
        return dict.fromkeys(stages, 0)
    firsts = {
        name: boundaries(job, name, stages, job.segments.segment_rows)(job.segments.first_segment)
        for name in job.stored(stages)
    }
    for name in reversed(job.stages):
        if (earlier := stages[name].input) and (window := _window(stages[name])):
            # The tail repeats the result of the last whole window, which may lie before those segments.
            firsts[name] = max(0, firsts[name] - (window.size - 1) * (window.edges == "repeat"))
            needed = max(0, window.first_input(firsts[name]))
            firsts[earlier] = min(firsts.get(earlier, needed), needed)
    return firsts


def find_segmentation(job: Job, stages: Stages, store: Store, segment_rows: int) -> Segmentation | None:
    """The windowed stages of the first root that is two segments long or more. A header's length is only a guess."""
    by_root: dict[str, list[str]] = {}
    for name in job.stored(stages):
        if all(_windows(job, name, stages)):
            by_root.setdefault(job.chain(name, stages)[-1], []).append(name)
    for root, names in by_root.items():
        if names != [root] and (segments := round(guessed_rows(job, stages[root], store) / segment_rows)) > 1:
            files = [
                (SegmentFiles(store, stages[name].key, job.item.content), boundaries(job, name, stages, segment_rows))
                for name in names
            ]
            is_finished = partial(_is_finished, files)
            while not is_finished(segments - 1, None) and is_finished(segments - 1, segments):
                segments += 1
            missing = [n for n in range(segments) if not is_finished(n, n + 1 if n + 1 < segments else None)]
            return Segmentation(tuple(names), missing, segments - 1)
    return None


def _is_finished(files: list[tuple[SegmentFiles, Callable[[int], int]]], first: int, stop: int | None) -> bool:
    return all(each.hold(row_of(first), None if stop is None else row_of(stop)) for each, row_of in files)


def guessed_rows(job: Job, root: ResolvedStage, store: Store) -> int:
    """Or 0, where that is not known."""
    if root.name not in job.stages:
        is_there = store.has_stream(root.key, job.item.content)
        return len(open_stream(store.stream(root.key, job.item.content))) if is_there else 0
    assert isinstance(root.operator, Source)
    return min(root.operator.estimated_rows(job.item.path), MAX_ROWS) if job.item.path and not job.item.packed else 0


def ranges_of(segmentation: Segmentation, wanted_count: int, segment_rows: int) -> list[SegmentRange]:
    """About so many runs of missing segments. The last comes first, because it has the most to skip."""
    longest = math.ceil(len(segmentation.missing) / min(max(wanted_count, 1), MAX_JOBS_A_FILE))
    runs: list[list[int]] = []
    for segment in segmentation.missing:
        if runs and runs[-1][-1] == segment - 1 and len(runs[-1]) < longest:
            runs[-1].append(segment)
        else:
            runs.append([segment])
    return [
        SegmentRange(run[0], None if run[-1] == segmentation.last_segment else run[-1] + 1, segment_rows)
        for run in runs[::-1]
    ]
