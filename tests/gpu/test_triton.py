"""What the contract suite in tests/ops does not reach."""

import os
import subprocess
import sys

import pytest
import torch

from dsp_plugins.ops import farthest_point_sample

pytestmark = pytest.mark.current_torch

COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from dsp_plugins.ops.kernels import gpu, gpu_maximum

kernels = {
    gpu.search_kernel: (
        "*T *i64 *T *i64 *T *i64 *i1 i32 i32", dict(DIMS=3, QUERIES=32, POINTS=128, SLOTS=32, SKIPS=True)
    ),
    gpu.sample_kernel: ("*T *i64 *i64 *T *i64 *i64", dict(BLOCK=1024, MODE=1)),
    gpu_maximum.maximum_kernel: (
        "*T *i64 *i1 *T *T *T *T *i64 *T u32 u32 u32", dict(QUERIES=16, CHANNELS=32)
    ),
}
for capability, dtype in ((80, "fp32"), (90, "fp32"), (90, "fp64")):
    for kernel, (types, constants) in kernels.items():
        if dtype == "fp64" and "i32" in types:  # A launch makes a constant of an integer that is 1.
            types, constants = types.replace("i32", ""), dict(constants, k=1, tiles=1, SLOTS=1)
        types = types.replace("T", dtype).split() + ["constexpr"] * len(constants)
        source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types)), constants)
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), gpu._OPTIONS)
        assert compiled.asm["cubin"]
        assert kernel is not gpu.search_kernel or "fma." not in compiled.asm["ptx"]
"""


def test_the_kernels_compile_for_sm_80_and_sm_90():
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    subprocess.run([sys.executable, "-c", COMPILE], env=environment, check=True)


def test_sampling_a_cloud_too_large_for_registers(monkeypatch):
    monkeypatch.setattr("dsp_plugins.ops.kernels.gpu._MAX_REGISTER_POINTS", 64)
    pos, sizes = (3 * torch.randn(330, 3)).round(), [300, 30]
    picked = [farthest_point_sample(pos, 40, sizes=sizes, backend=b) for b in ("triton", "torch")]
    assert torch.equal(*picked)
