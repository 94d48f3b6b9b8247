"""A whole run of a hub model on one core, less its loading, against transformers' bare network on ready pixels."""

import tempfile

import torch
from transformers import AutoModel

from benchmarks.common import DATA, timed
from reelmill.extraction.worker import START_UP
from tests.project import Project

# The stage, and the shape of one row's pixels.
MODELS = {
    "microsoft/xclip-base-patch32": ({"op": "video_features"}, (1, 8, 3, 224, 224)),
    "facebook/dinov2-small": ({"op": "image_features", "stride": 8}, (1, 3, 224, 224)),
}


def measure():
    frames = {"op": "decode", "fps": 25, "short_side": 256, "store": False}
    (video,) = (DATA / "clips").absolute().glob("clean_and_jerk.*")
    for name, (stage, shape) in MODELS.items():
        model = AutoModel.from_pretrained(name)
        network = getattr(model, "get_video_features", model)
        with tempfile.TemporaryDirectory() as folder:
            stages = {"frames": frames, "it": {"input": "frames", "model": name, **stage}}
            seconds, result = timed(Project(folder).configure(stages, videos=str(video)).run)
        seconds -= result.costs.seconds[START_UP]
        rows = result.costs.rows["it"]
        torch.set_num_threads(1)
        with torch.inference_mode():
            bare_seconds = sum(timed(network, torch.randn(shape))[0] for _ in range(rows))
        ratio = seconds / bare_seconds
        yield f"{name}: {seconds / rows:.3f} s a row, bare {bare_seconds / rows:.3f} s: {ratio:.2f} times its time"
