"""Small videos with known content."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from scipy.ndimage import gaussian_filter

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
            frame.pts, frame.time_base = index if ticks is None else ticks[index], 1 / Fraction(fps)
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
            frame.sample_rate, frame.pts = sample_rate, start + round(delay_seconds * sample_rate)
            container.mux(audio.encode(frame))
    return path


def tone(hertz, seconds, sample_rate=44_100):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * sample_rate)) / sample_rate)
