"""I3D in float32 on one core, against the ordinary eager module."""

from statistics import median

import numpy as np
import torch

from benchmarks.common import DATA, WEIGHTS, timed
from reelmill_extractors import load_i3d
from tests.comparing import relative_error
from tests.references.eager_i3d import load_eager_i3d

DIRECT_GIGAFLOP = 55.6
ROUNDS = 7


@torch.inference_mode()
def measure():
    torch.set_num_threads(1)
    clip = (
        (torch.from_numpy(np.load(DATA / "i3d_expected.npz")["frames"]) / 127.5 - 1)
        .permute(3, 0, 1, 2)[None]
        .contiguous()
    )
    ours = load_i3d(WEIGHTS["frames"])
    eager = load_eager_i3d(WEIGHTS["frames"])
    error = relative_error(ours(clip), eager(clip))
    matrix = torch.randn(2048, 2048)
    rounds = [(timed(ours, clip)[0], timed(eager, clip)[0], timed(torch.mm, matrix, matrix)[0]) for _ in range(ROUNDS)]
    seconds, peer_seconds, product_seconds = map(median, zip(*rounds, strict=True))
    gigaflops = 2 * 2048**3 / product_seconds / 1e9
    yield f"{seconds:.2f} s a snippet, eager {peer_seconds:.2f} s: {peer_seconds / seconds:.2f}x, error {error:.1e}"
    yield f"matrix products run at {gigaflops:.0f} GFLOP/s: direct convolution, {DIRECT_GIGAFLOP / gigaflops:.2f} s"
