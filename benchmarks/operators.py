"""Whole runs of the operators that have no benchmark of their own, on one core, each against a plain loop.

The loops store nothing. C3D and OpenPose have seeded weights.
"""

import tempfile
from pathlib import Path

import av
import cv2
import numpy as np
import torch
import transformers

from benchmarks.common import DATA, FRAMES, median_seconds, run_costs, timed
from benchmarks.pose import frames_of
from reelmill_extractors.backbones.c3d_network import C3dNetwork
from reelmill_extractors.pose.openpose_network import OpenPoseNetwork
from tests.videos import drifting, tone, write_video_with_sound

YUNET = (DATA / "onnx/yunet_s_640_640.onnx").absolute()
RESNET = "microsoft/resnet-50"
SOUND_SECONDS = 600


def compared(name, stages, files, peer_seconds_a_row):
    seconds, rows = run_costs(stages, files)
    own_ms = 1e3 * seconds / len(rows["it"])
    peer_ms = 1e3 * peer_seconds_a_row
    return f"{name}: {own_ms:.3g} ms a row, the loop {peer_ms:.3g}: {peer_ms / own_ms:.2f}x"


@torch.inference_mode()
def eager_seconds(network, *shape):
    pixels = torch.randn(shape)
    return median_seconds(lambda: network.eval()(pixels), 3) / shape[0]


def faces_loop(path):
    detector = cv2.FaceDetectorYN.create(str(YUNET), "", (320, 320), 0.5)
    found = 0
    for frame in frames_of(cv2.VideoCapture(str(path))):
        detector.setInputSize(frame.shape[1::-1])
        found += detector.detect(frame)[1] is not None
    return found


def depth_loop(paths):
    frames = 0
    for path in paths:
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_count = 1
            frames += len([frame.to_ndarray() for frame in container.decode(video=0)])
    return frames


def sound_loop(path):
    """transformers' log-mel spectrogram, and the same statistics."""
    from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

    resampler = av.AudioResampler("flt", "mono", 16_000)
    with av.open(path) as container:
        parts = [each.to_ndarray()[0] for frame in container.decode(audio=0) for each in resampler.resample(frame)]
    filters = mel_filter_bank(257, 64, 0, 8000, 16_000)
    bands = spectrogram(
        np.concatenate(parts), window_function(400), 400, 160, 512, 2, mel_filters=filters, log_mel="log"
    )
    windows = np.split(bands, range(64, bands.shape[1], 64), axis=1)[:-1]
    return len([(each.mean(axis=1), each.std(axis=1), np.diff(each).std(axis=1)) for each in windows])


def seconds_a_row(loop, *arguments):
    seconds, rows = timed(loop, *arguments)
    return seconds / rows


def measure():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    clips = [DATA / "clips/applying_makeup.avi", DATA / "clips/cricket.avi"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for op, network, fps, shape in (
            ("c3d", C3dNetwork(), 25, (2, 3, 16, 112, 112)),
            ("openpose", OpenPoseNetwork(), 1, (1, 3, 368, 496)),
        ):
            torch.save(network.state_dict(), folder / f"{op}.pt")
            stages = {
                "frames": FRAMES | {"fps": fps},
                "it": {"op": op, "input": "frames", "weights": f"{folder}/{op}.pt"},
            }
            yield compared(op, stages, clips, eager_seconds(network, *shape))

        stages = {"frames": FRAMES, "it": {"op": "image_features", "input": "frames", "model": RESNET}}
        yield compared(
            RESNET, stages, clips, eager_seconds(transformers.AutoModel.from_pretrained(RESNET), 4, 3, 224, 224)
        )

        stages = {
            "frames": {"op": "decode", "store": False},
            "it": {"op": "faces", "input": "frames", "weights": str(YUNET)},
        }
        yield compared("faces", stages, clips[:1], seconds_a_row(faces_loop, clips[0]))

        maps = sorted((DATA / "utd_mhad/depth").iterdir())[::4]
        yield compared("depth", {"it": {"op": "depth", "store": True}}, maps, seconds_a_row(depth_loop, maps))

        talk = write_video_with_sound(folder / "talk.mp4", drifting(25), tone(440, SOUND_SECONDS))
        yield compared("audio", {"it": {"op": "audio"}}, [talk], seconds_a_row(sound_loop, talk))

        table = folder / "readings.csv"
        np.savetxt(table, np.random.default_rng(0).normal(size=(500_000, 6)), "%.5f", ",")
        stages = {"it": {"op": "arrays", "path": str(table), "rate": 50}}
        yield compared("arrays", stages, [], seconds_a_row(lambda: len(np.loadtxt(table, delimiter=","))))
