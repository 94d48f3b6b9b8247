"""Triton chooses between its interpreter and its compiler on import, so each test runs in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from reelmill.errors import MachineError
from reelmill_extractors import tvl1_flow
from reelmill_extractors.flow.gpu.check import check_against_cpu
from reelmill_extractors.flow.settings import Tvl1Settings

pytest.importorskip("triton")


def in_own_process(function, interpret):
    script = f"import runpy; runpy.run_path({__file__!r})[{function.__name__!r}]()"
    environment = os.environ | {"TRITON_INTERPRET": str(int(interpret))}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def compare_with_cpu():
    import torch

    from reelmill_extractors.flow.gpu.check import probe_pair
    from reelmill_extractors.flow.gpu.solver import GpuSolver

    first, second = probe_pair(23, 27)
    # One pair that converges late, one that needs no solve, and one that converges early.
    grey = np.stack([np.roll(first, 1, axis=1), second, second, second + (second % 7 == 0)])
    pairs = np.array([[0, 1], [1, 2], [2, 3]])
    cases = (
        {"scales": 2, "warps": 2, "epsilon": 0.03, "inner_iterations": 4, "outer_iterations": 2},
        {"scales": 1, "warps": 1, "inner_iterations": 3, "outer_iterations": 2, "gamma": 0.2, "median_filter": 3},
    )
    for parameters in cases:
        expected = tvl1_flow(grey, **parameters)
        found = GpuSolver(Tvl1Settings(**parameters), "cpu")(grey, pairs).numpy()
        assert np.abs(expected[0]).mean() > 0.1
        assert np.abs(found - expected).mean() < 1e-3, parameters

    # As when two videos share a batch.
    assert np.array_equal(GpuSolver(Tvl1Settings(**parameters), "cpu")(grey, pairs[::2]).numpy(), found[::2])

    class ShortOfMemory(GpuSolver):
        def _solve(self, frames, firsts):
            if len(firsts) > 1:
                raise torch.OutOfMemoryError
            return super()._solve(frames, firsts)

    assert np.array_equal(ShortOfMemory(Tvl1Settings(**parameters), "cpu")(grey, pairs).numpy(), found)


def compile_for_ampere_and_hopper():
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from reelmill_extractors.flow.gpu import kernels, solver

    types = {
        "*fp32": ("state", "textures", "terms"),
        "*i64": ("sides", "changes", "firsts"),
        "i32": ("step", "height", "width"),
        "fp32": ("limit", "theta", "dual_step", "gamma", "enough"),
        "constexpr": ("SIZE", "UNKNOWNS", "BLOCK"),
    }
    type_of = {name: kind for kind, names in types.items() for name in names}
    for capability, unknowns, size in ((80, 2, 5), (90, 2, 5), (90, 3, 3)):
        values = {"SIZE": size, "UNKNOWNS": unknowns, "BLOCK": solver.BLOCK}
        for kernel in (kernels.linearise, kernels.median, kernels.iterate):
            signature = {name: type_of[name] for name in kernel.arg_names}
            source = ASTSource(kernel, signature, {name: values[name] for name in values if name in signature})
            compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32))
            assert f".target sm_{capability}" in compiled.asm["ptx"]
            assert compiled.asm["cubin"]


def test_interpreted_kernels_match_the_cpu_and_halve_batches_when_memory_runs_out():
    in_own_process(compare_with_cpu, interpret=True)


def test_kernels_compile_for_sm_80_and_sm_90():
    in_own_process(compile_for_ampere_and_hopper, interpret=False)


@pytest.mark.parametrize("error_pixels", [0.05, np.nan])
def test_a_device_that_disagrees_with_the_cpu_is_refused(error_pixels):
    check_against_cpu(lambda s: lambda grey, _: tvl1_flow(grey, backend="opencv", **vars(s)), Tvl1Settings(), "cuda")
    with pytest.raises(MachineError, match=r"px from the CPU's result.*device: cpu"):
        check_against_cpu(lambda s: lambda grey, _: tvl1_flow(grey, **vars(s)) + error_pixels, Tvl1Settings(), "cuda")


def test_the_gpu_benchmark_needs_few_libraries_and_its_peer_is_the_same_algorithm(project):
    script = f"""
import runpy, sys
sys.modules.update(dict.fromkeys(["av", "cv2", "h5py", "pydantic", "ray", "rich", "safetensors", "scipy", "yaml"]))
from reelmill_extractors.flow.gpu.check import check_against_cpu
script = runpy.run_path({str(Path(__file__).parents[4] / "benchmarks/gpu.py")!r})
settings = script["Tvl1Settings"]()
check_against_cpu(lambda s: lambda grey, _: script["eager_tvl1"](script["torch"].tensor(grey), s), settings, "eager")
print(script["drawn_frames"]().shape)
"""
    assert project.python("-c", script).stdout == "(65, 256, 340)\n"
