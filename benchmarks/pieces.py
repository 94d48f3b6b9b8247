"""A long video that is computed in pieces, against a tenth of its length, and against decoding it once."""

import tempfile
from itertools import pairwise
from pathlib import Path

import av

from benchmarks.common import DATA, timed
from reelmill.operators import Device
from reelmill_extractors.video.decode import Decode

PIECE_FRAMES = 1500
MOST_PIECES = 16


def looped(path, frames):
    """Its packets over and over, as one video."""
    with av.open(DATA / "clips/clean_and_jerk.mp4") as source, av.open(path, "w") as target:
        track = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(each), each.pts, each.dts, each.is_keyframe) for each in source.demux(video=0) if each.size]
        length = source.streams.video[0].duration
        for number in range(frames // len(packets) * len(packets)):
            rounds, index = divmod(number, len(packets))
            data, pts, dts, is_keyframe = packets[index]
            packet = av.Packet(data)
            packet.stream = track
            packet.time_base = source.streams.video[0].time_base
            packet.pts = pts + rounds * length
            packet.dts = dts + rounds * length
            packet.is_keyframe = is_keyframe
            target.mux(packet)
    return number + 1


def read_pieces(path, frames, pieces):
    for first, stop in pairwise(frames * piece // pieces for piece in range(pieces + 1)):
        rows = 0
        for block in Decode(short_side=256).starting_at(first, Device())(path, {}):
            if (rows := rows + len(block)) >= stop - first:
                break


def measure():
    seconds = []
    for length in (2 * PIECE_FRAMES, 20 * PIECE_FRAMES):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "long.mp4")
            frames = looped(path, length)
            pieces = min(length // PIECE_FRAMES, MOST_PIECES)
            # The first frames load the scaler.
            read_pieces(path, 100, 1)
            whole_seconds, _ = timed(read_pieces, path, frames, 1)
            seconds.append(timed(read_pieces, path, frames, pieces)[0] / frames)
        yield f"{frames:,} frames in {pieces} pieces: {seconds[-1] * frames / whole_seconds:.2f} times one pass"
    yield f"ten times the length takes {10 * seconds[1] / seconds[0]:.1f} times as long"
