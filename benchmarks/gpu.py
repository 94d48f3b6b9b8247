"""All GPU checks and timings. It needs only torch, Triton, Numba and NumPy: python benchmarks/gpu.py"""

# ruff: noqa: E402

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:1] = [str(ROOT / folder) for folder in ("", "pipeline", "extractors")]

import tempfile

import numpy as np
import torch
from torch.nn import functional

from benchmarks.common import timed
from reelmill_extractors import load_i3d, tvl1_flow
from reelmill_extractors.flow.gpu.check import TOLERANCE_PIXELS, checked_gpu_solver
from reelmill_extractors.flow.pairs import consecutive_pairs
from reelmill_extractors.flow.settings import PRESETS, Tvl1Settings
from tests.references.eager_i3d import seeded_i3d
from tests.references.eager_tvl1 import eager_tvl1

PAIRS = 64
SNIPPETS = 16
ROUNDS = 5
I3D_TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}


def drawn_frames():
    """(65, 256, 340): a textured disc that crosses a drifting texture."""
    noise = torch.rand(2, 1, 60, 80, generator=torch.Generator().manual_seed(0))
    back, front = (255 * functional.interpolate(noise, (256, 340), mode="bilinear"))[:, 0].byte().numpy()
    y, x = np.mgrid[:256, :340]
    discs = [np.hypot(x - 60 - 3 * i, y - 128) < 50 for i in range(PAIRS + 1)]
    return np.stack([np.where(disc, np.roll(front, 3 * i, 1), np.roll(back, i, 0)) for i, disc in enumerate(discs)])


def best_seconds(function, *arguments):
    """The first round also compiles, so it is never the best."""
    return min(timed(lambda: (function(*arguments), torch.cuda.synchronize()))[0] for _ in range(ROUNDS))


def check_flow(grey):
    for preset in PRESETS:
        settings = Tvl1Settings.of(preset)
        pairs = consecutive_pairs(grey)
        solve = checked_gpu_solver(settings, "cuda")
        flow = solve(grey, pairs)
        distance = np.linalg.norm(flow.cpu().numpy() - tvl1_flow(grey, preset=preset, threads=8), axis=-1).mean()
        seconds = best_seconds(solve, grey, pairs)
        peer_seconds = best_seconds(eager_tvl1, torch.from_numpy(grey).cuda(), settings)
        print(
            f"TV-L1 {preset}: {len(pairs) / seconds:,.0f} pairs/s, {peer_seconds / seconds:.1f}x eager torch, "
            f"{distance:.4f} px from the CPU"
        )
        assert distance <= TOLERANCE_PIXELS
        assert torch.equal(flow, solve(grey, pairs))
        assert torch.equal(flow[:3], solve(grey, pairs[:3]))


@torch.inference_mode()
def check_i3d():
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    eager = seeded_i3d(3)
    clips = torch.rand(SNIPPETS, 3, 16, 224, 224) * 2 - 1
    expected = eager(clips[:2])
    with tempfile.NamedTemporaryFile(suffix=".pt") as file:
        torch.save(eager.state_dict(), file.name)
        peer_seconds = best_seconds(eager.cuda(), clips.cuda())
        for precision, tolerance in I3D_TOLERANCES.items():
            dtype = getattr(torch, precision)
            network = load_i3d(file.name).to("cuda", dtype)
            inputs = clips.to("cuda", dtype)
            error = (network(inputs)[:2].float().cpu() - expected).norm() / expected.norm()
            seconds = best_seconds(network, inputs)
            print(
                f"I3D {precision}: {SNIPPETS / seconds:,.0f} snippets/s, "
                f"{peer_seconds / seconds:.1f}x eager, error {error:.1e}"
            )
            assert error < tolerance


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", help="a .npy file of (N, H, W) uint8 frames, instead of drawn ones")
    frames = parser.parse_args().frames
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device.")
    print(torch.cuda.get_device_name())
    check_flow(np.load(frames) if frames else drawn_frames())
    check_i3d()
