"""What a GPU needs of the networks, as far as it can be shown without one."""

import subprocess
import sys
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from dsp_plugins.nn.dense.norm import BatchNorm
from dsp_plugins.ops import execution, kernels
from dsp_plugins.ops.fused.norm import fused_batch_norm
from tests.helpers import assert_finite_with_gradients, assert_same_function, clouds, scrambled
from tests.models.cases import NETWORKS, run
from tests.nn.cases import LAYERS, call


class Watch(TorchDispatchMode):
    """Counts operators, and fails on one that touches a CPU tensor."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.count += 1
        out = operator(*args, **(kwargs or {}))
        tensors = [x for x in tree_flatten((args, kwargs, out))[0] if isinstance(x, torch.Tensor)]
        assert not any(x.is_cpu and x.numel() > 1 for x in tensors), operator
        return out


def on_meta(name, sizes):
    """A tensor on the meta device has no values, so any attempt to read one fails."""
    points = torch.empty(sum(sizes), 5, device="meta")
    return NETWORKS[name]().to("meta"), points[:, 3:], points[:, :3]


def as_on_a_gpu(function, monkeypatch, backend="torch"):
    def wrapped(*args):
        with monkeypatch.context() as patch:
            patch.setattr(execution, "is_compiling", lambda: True)
            patch.setattr(kernels, "default_for", lambda like: backend)
            return function(*args)

    return wrapped


@pytest.mark.current_torch
@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_on_dense_input_reads_nothing_back_and_sends_nothing_over(name):
    network, x, pos = on_meta(name, [40] * 3)
    with Watch() as watch:
        run(network, x, pos, sizes=[40] * 3).sum().backward()
    assert watch.count > 100
    assert all(parameter.grad.is_meta for parameter in network.parameters())


@pytest.mark.current_torch
@pytest.mark.parametrize("name", ["dspoint_scene_segmenter", "dtnet_segmenter"])
def test_more_clouds_take_no_more_launches(name):
    counts = []
    for sizes in ([20, 30, 40], list(range(20, 41))):
        network, x, pos = on_meta(name, sizes)
        with torch.no_grad(), torch.profiler.profile() as profile:
            run(network, x, pos, sizes=sizes)
        counts.append(len(profile.events()))
    assert counts[1] < 1.05 * counts[0]


def test_the_masked_norm_has_first_and_second_derivatives():
    norm, x = scrambled(BatchNorm(3), training=True), torch.randn(9, 3).double().requires_grad_()
    masked = partial(fused_batch_norm, norm, mask=torch.arange(9)[:, None] % 3 > 0)
    assert torch.autograd.gradcheck(masked, x)
    assert torch.autograd.gradgradcheck(masked, x)


@pytest.mark.parametrize("sizes", [[30, 3, 1, 20], [12, 0, 12]], ids=str)
@pytest.mark.parametrize("name", LAYERS)
def test_masks_and_padding_change_no_layer(name, sizes, training, monkeypatch):
    layer = scrambled(LAYERS[name](), training)
    assert_same_function(layer, call, as_on_a_gpu(call, monkeypatch), *clouds(sizes, 8))


@pytest.mark.parametrize(
    "backend", ["torch", pytest.param("triton", marks=pytest.mark.current_torch)]
)
@pytest.mark.parametrize("name", ["dspoint_scene_segmenter", "dtnet_segmenter"])
def test_masks_and_padding_change_no_network(name, backend, monkeypatch):
    network = scrambled(NETWORKS[name](), training=True)
    assert_same_function(
        network, run, as_on_a_gpu(run, monkeypatch, backend), *clouds([30, 5, 20], 2)
    )


def test_a_gpu_needs_only_torch_and_pyg():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['numba', 'h5py', 'mmengine']));"
        "import benchmarks.gpu, benchmarks.layers, benchmarks.networks"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("backend", ["torch", "triton"])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_cuda_graph_captures_a_step_on_the_last_gpu(name, backend, dtype, monkeypatch):
    monkeypatch.setattr(kernels, "CUDA_DEFAULT", backend)
    device = torch.device("cuda", torch.cuda.device_count() - 1)
    network = NETWORKS[name]().to(device)
    x, pos, _ = (values.to(device) for values in clouds([64] * 4, 2, torch.float32))

    def forward():
        with torch.autocast("cuda", dtype, cache_enabled=False):
            return run(network, x, pos, sizes=[64] * 4)

    assert_finite_with_gradients(network, forward())
    network.zero_grad()
    with torch.cuda.device(device):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=torch.cuda.Stream()):
            loss = forward().float().square().mean()
            loss.backward()
        graph.replay()
    assert loss.isfinite()
