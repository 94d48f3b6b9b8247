"""Small videos with known content."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from scipy.ndimage import gaussian_filter

from reelmill.streams import concatenate
from reelmill_extractors.video.decode import Decode

NUMBER_BITS = 16


def texture(height, width, seed=0, blur=2.0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(height, width)), blur, mode="wrap")
    return (128 + 45 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def drifting(count, step=(1, 0), height=40, width=48, seed=0):
    """(count, H, W, 3): a texture that moves by `step` = (x, y) pixels a frame."""
    grey = [np.roll(texture(height, width, seed), (i * step[1], i * step[0]), (0, 1)) for i in range(count)]
    return np.stack(grey)[..., None].repeat(3, axis=-1)


def numbered(count):
    """(count, 16, 128, 3): each frame spells its index in binary stripes."""
    bits = (np.arange(count)[:, None] >> np.arange(NUMBER_BITS)) & 1
    return np.tile((255 * bits.repeat(8, axis=1)).astype(np.uint8)[:, None, :, None], (1, 16, 1, 3))


def numbers_of(frames):
    return ((frames[:, 8, 4::8, 1] > 127) << np.arange(NUMBER_BITS)).sum(axis=1).tolist()


def write_video(path, frames, fps=25, codec="libx264rgb", ticks=None, options=None, title=None, prepare=None):
    """Lossless by default. `ticks` are the frames' times in periods of `fps`."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        if title:
            container.metadata["title"] = title
        is_lossless = codec == "libx264rgb"
        options = options or ({"crf": "0", "preset": "ultrafast"} if is_lossless else {})
        stream = container.add_stream(codec, Fraction(fps), options=options)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "rgb24" if is_lossless else "yuv420p"
        if prepare:
            prepare(stream)
        for index, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame.pts = index if ticks is None else ticks[index]
            frame.time_base = 1 / Fraction(fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if title:
        # As old Windows programs wrote it. The spaces keep the tag's length.
        path.write_bytes(path.read_bytes().replace(title.encode(), title.encode("latin-1").ljust(len(title.encode()))))
    return path


def write_video_with_sound(path, frames, sound, sample_rate=44_100, delay_seconds=0):
    """A Matroska file at 25 fps, with mono `sound` in [-1, 1] on both of two channels."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 25, height=frames[0].shape[0], width=frames[0].shape[1])
        audio = container.add_stream("pcm_s16le", sample_rate, layout="stereo")
        for picture in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")))
        container.mux(video.encode())
        for start in range(0, len(sound), 4000):
            samples = (32767 * sound[start : start + 4000]).astype(np.int16).repeat(2)[None]
            frame = av.AudioFrame.from_ndarray(samples, "s16", "stereo")
            frame.sample_rate = sample_rate
            frame.pts = start + round(delay_seconds * sample_rate)
            container.mux(audio.encode(frame))
    return path


def tone(hertz, seconds, sample_rate=44_100):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * sample_rate)) / sample_rate)


def write_tracks(path, *tracks, fps=10, sound_seconds=0):
    """Each track is a dict of its (T, H, W, 3) `frames`, and perhaps `is_default`, `first_tick` or `last_ticks`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        streams = []
        for track in tracks:
            height, width = track["frames"][0].shape[:2]
            options = {"crf": "10", "bf": str(track.get("b_frames", 0)), "b_strategy": "0"}
            streams.append(container.add_stream("libx264", fps, options, height=height, width=width))
            streams[-1].disposition = av.stream.Disposition.default.value if track.get("is_default") else 0
        audio = container.add_stream("aac", 16_000, layout="mono") if sound_seconds else None
        for stream, track in zip(streams, tracks, strict=True):
            packets = []
            for tick, picture in enumerate(track["frames"], track.get("first_tick", 0)):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture))
                frame.pts = tick
                frame.time_base = Fraction(1, fps)
                packets += stream.encode(frame)
            packets += stream.encode()
            for packet in packets:
                packet.duration = 1
            packets[-1].duration = track.get("last_ticks", 1)
            container.mux(packets)
        if audio:
            frame = av.AudioFrame.from_ndarray(tone(440, sound_seconds, 16_000).astype("f4")[None], "fltp", "mono")
            frame.sample_rate = 16_000
            frame.pts = 0
            container.mux(audio.encode(frame) + audio.encode())
    return path


def moving_bar(count):
    """(count, 48, 64, 3): an upright bar, whose left edge is at twice the frame's index."""
    lines = np.where((np.arange(64) - 2 * np.arange(count)[:, None]) % 64 < 8, 220, 30).astype(np.uint8)
    return np.tile(lines[:, None, :, None], (1, 48, 1, 3))


def write_interlaced(path, fields, is_top_first=True, codec="libx264"):
    """`fields` are whole pictures at 50 a second, of which every second line is kept."""
    frames = fields[1::2].copy()
    first_lines = slice(0 if is_top_first else 1, None, 2)
    frames[:, first_lines] = fields[::2, first_lines]
    graph = av.filter.Graph()
    source = graph.add("buffer", "video_size=64x48:pix_fmt=rgb24:time_base=1/25")
    marking = graph.add("setfield", "tff" if is_top_first else "bff")
    graph.link_nodes(source, graph.add("format", "yuv444p"), graph.add("scale", "interl=1"), marking)
    graph.link_nodes(marking, graph.add("format", "yuv420p"), graph.add("buffersink")).configure()
    with av.open(str(path), "w") as container:
        options = {"flags": "+ildct+ilme", "qmin": "1", "qmax": "8", "field_order": "tt" if is_top_first else "bb"}
        stream = container.add_stream(codec, 25, options, height=48, width=64)
        for number, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts = number
            graph.push(frame)
            container.mux(stream.encode(graph.pull()))
        container.mux(stream.encode())
    return path


def write_planes(path, planes, **tags):
    """Patches of 16 by 16 pixels, from (patches, 3) values: luma in [0, 1], and chroma in [-0.5, 0.5]."""
    codes = (np.array([64, 512, 512]) + np.array([876, 896, 896]) * planes).round().astype("<u2")
    picture = codes.T[:, None].repeat(16, axis=1).repeat(16, axis=2)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, height=16, width=picture.shape[2], pix_fmt="yuv444p10le")
        frame = av.VideoFrame(picture.shape[2], 16, "yuv444p10le")
        for plane, values in zip(frame.planes, picture, strict=True):
            plane.update(np.pad(values, [(0, 0), (0, plane.line_size // 2 - values.shape[1])]).tobytes())
        for name, value in (tags | {"color_range": 1}).items():
            setattr(stream.codec_context, name, value)
            setattr(frame, name, value)
        container.mux(stream.encode(frame) + stream.encode())
    return path


def decode(path, **settings):
    """All rows, and the facts."""
    facts = {}
    return concatenate(list(Decode(**settings).read(Path(path), facts))), facts
