"""Frames as decord decodes them, for matching features that were extracted with it."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from reelmill.errors import SampleError, UserError
from reelmill_extractors.video import timing

BATCH_BYTES = 100_000_000
MAX_BATCH_FRAMES = 64


def decord_frames(path: Path, size: list[int]) -> Iterator[timing.Timed[np.ndarray]]:
    try:
        import decord
    except ImportError:
        raise UserError(
            "`decoder: decord` needs the decord package: install reelmill with the extra [decord]."
        ) from None
    try:
        reader = decord.VideoReader(str(path.absolute()), width=size[0], height=size[1], num_threads=1)
        # decord's users count frames at the average rate.
        fps = Fraction(reader.get_avg_fps()).limit_denominator(1001)
        batch_frames = min(BATCH_BYTES // (3 * size[0] * size[1]) + 1, MAX_BATCH_FRAMES)
        for start in range(0, len(reader), batch_frames):
            batch = reader.get_batch(range(start, min(start + batch_frames, len(reader)))).asnumpy()
            # Otherwise it decodes ahead without limit while the consumer is busy.
            reader.seek(0)
            yield from (timing.Timed(frame, index / fps, (index + 1) / fps) for index, frame in enumerate(batch, start))
    except (decord.DECORDError, RuntimeError, ZeroDivisionError) as error:
        raise SampleError(f"decord cannot read it ({str(error).splitlines()[0]}). Remove `decoder: decord`") from None
