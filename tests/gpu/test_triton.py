"""What the contract suite in tests/ops does not reach."""

import os
import subprocess
import sys

import pytest
import torch

from dsp_plugins.nn import LightEdgeConv
from dsp_plugins.ops import ball_query, farthest_point_sample, kernels
from tests.helpers import assert_same_function, clouds, scrambled

pytestmark = pytest.mark.current_torch

COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from dsp_plugins.ops.kernels import gpu

options = gpu.shared.EXACT_ROUNDING
kernels = {
    gpu.neighbours.search_kernel: (
        "*T *i64 *T *i64 *T *i64 *i1 i32 i32",
        dict(DIMS=3, QUERIES=32, POINTS=128, SLOTS=32, SKIPS=True),
    ),
    gpu.sampling.sample_kernel: ("*T *i64 *i64 *T *i64 *i64", dict(BLOCK=1024)),
    gpu.maximum.maximum_kernel: (
        "*T *i64 *i1 *T *T *T *T *i64 *T u32 u32 u32", dict(QUERIES=16, CHANNELS=32)
    ),
}
for capability, dtype in ((80, "fp32"), (90, "fp32"), (90, "fp64")):
    for kernel, (types, constants) in kernels.items():
        if dtype == "fp64" and "i32" in types:  # A launch makes a constant of an integer that is 1.
            types, constants = types.replace("i32", ""), dict(constants, k=1, tiles=1, SLOTS=1)
        types = types.replace("T", dtype).split() + ["constexpr"] * len(constants)
        source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types)), constants)
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), options)
        assert compiled.asm["cubin"]
        assert "fma." not in compiled.asm["ptx"]
"""


def test_the_kernels_compile_for_sm_80_and_sm_90():
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    subprocess.run([sys.executable, "-c", COMPILE], env=environment, check=True)


def test_sampling_a_cloud_too_large_for_registers(monkeypatch):
    monkeypatch.setattr("dsp_plugins.ops.kernels.gpu.sampling._MAX_REGISTER_POINTS", 64)
    pos, sizes = (3 * torch.randn(330, 3)).round(), [300, 30]
    picked = [farthest_point_sample(pos, 40, sizes=sizes, backend=b) for b in ("triton", "torch")]
    assert torch.equal(*picked)


def test_a_search_of_sorted_points_skips_only_blocks_that_are_out_of_reach():
    pos = (torch.rand(900, 3) * torch.tensor([60, 3, 3])).round()
    pos = pos[pos[:, 0].argsort()]
    ours, plain = (ball_query(pos, 2, 6, backend=name) for name in ("triton", "torch"))
    torch.testing.assert_close((ours.index, ours.mask), (plain.index, plain.mask))


def test_the_maximum_with_offsets_has_the_values_and_gradients_of_the_plain_one(monkeypatch):
    def on(backend):
        def run(conv, *points):
            monkeypatch.setattr(kernels, "default_for", lambda like: backend)
            return conv(*points)

        return run

    conv = scrambled(LightEdgeConv(8, 37, k=5, radius=0.6), training=True)
    assert_same_function(conv, on("triton"), on("torch"), *clouds([30, 1, 20], 8))
