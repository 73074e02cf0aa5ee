"""The default back end on CUDA: its trials, its fallback, and what a step costs."""

import sys
import warnings

import pytest
import torch

from dsp_plugins.ops import farthest_point_sample, gather_max, kernels, knn
from dsp_plugins.ops.kernels import checked_gpu

pytestmark = pytest.mark.current_torch

OPERATORS = {
    "search": lambda pos, **options: knn(pos, 5, sizes=[30, 20], **options).index,
    "sample_from": lambda pos, **options: farthest_point_sample(pos, 6, sizes=[30, 20], **options),
}
# The most launches, and the most GiB saved for the backward pass, in a step on 16 clouds.
CEILINGS = {
    "dspoint_classifier": (1000, 1.1),
    "dspoint_part_segmenter": (1100, 5.0),
    "dspoint_scene_segmenter": (2300, 4.2),
    "dtnet_classifier": (1600, 5.0),
    "dtnet_segmenter": (1900, 7.2),
}


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    from dsp_plugins.ops.kernels import gpu

    monkeypatch.setattr(kernels, "default_for", lambda like: "triton")
    monkeypatch.setattr(checked_gpu, "_passed", set())
    monkeypatch.setattr(checked_gpu, "_failed", set())
    return gpu


def record_calls(gpu, name, monkeypatch):
    calls, function = [], getattr(gpu, name)
    monkeypatch.setattr(gpu, name, lambda *args: calls.append(len(args[0])) or function(*args))
    return calls


@pytest.mark.parametrize("name", OPERATORS)
def test_a_sound_kernel_is_tried_once_and_then_used(name, gpu, monkeypatch):
    calls, pos = record_calls(gpu, name, monkeypatch), torch.rand(50, 3)
    state = torch.get_rng_state()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The Triton kernel")
        for _ in range(2):
            assert torch.equal(OPERATORS[name](pos), OPERATORS[name](pos, backend="torch"))
    assert calls[1:] == [50, 50]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("fault", ["does not compile", "disagrees", "fails after its trial"])
@pytest.mark.parametrize("name", OPERATORS)
def test_a_faulty_kernel_falls_back_alone_and_says_so_once(name, fault, gpu, monkeypatch):
    sound, pos = getattr(gpu, name), torch.rand(50, 3)

    def faulty(*args):
        if fault == "does not compile" or len(args[0]) == len(pos):
            raise RuntimeError("ptxas failed")
        out = sound(*args)
        (out[0] if name == "search" else out)[-1] += fault == "disagrees"
        return out

    monkeypatch.setattr(gpu, name, faulty)
    (other,) = set(OPERATORS) - {name}
    other_calls = record_calls(gpu, other, monkeypatch)
    with pytest.warns(UserWarning, match=f"The Triton kernel for {name} failed") as said:
        results = [OPERATORS[name](pos) for _ in range(2)]
    assert sum("Triton kernel" in str(warning.message) for warning in said) == 1
    assert all(torch.equal(out, OPERATORS[name](pos, backend="torch")) for out in results)
    OPERATORS[other](pos)
    assert other_calls[-1] == 50


def test_it_falls_back_where_triton_is_not_installed(monkeypatch):
    monkeypatch.delattr(kernels, "gpu")
    monkeypatch.setitem(sys.modules, "dsp_plugins.ops.kernels.gpu", None)
    pos = torch.rand(50, 3)
    with pytest.warns(UserWarning, match="ModuleNotFoundError"):
        assert torch.equal(OPERATORS["search"](pos), OPERATORS["search"](pos, backend="torch"))


@pytest.mark.parametrize("name", OPERATORS)
def test_no_trial_runs_while_a_cuda_graph_is_captured(name, gpu, monkeypatch):
    monkeypatch.setattr(checked_gpu, "captures_cuda_graph", lambda x: True)
    calls, pos = record_calls(gpu, name, monkeypatch), torch.rand(50, 3)
    assert torch.equal(OPERATORS[name](pos), OPERATORS[name](pos, backend="torch"))
    assert not calls


@pytest.mark.parametrize("name", OPERATORS)
def test_torch_compile_needs_no_graph_break(name):
    compiled, pos = (
        torch.compile(OPERATORS[name], fullgraph=True, backend="eager"),
        torch.rand(50, 3),
    )
    assert torch.equal(compiled(pos), OPERATORS[name](pos, backend="torch"))


@pytest.mark.parametrize("is_sound", [True, False])
def test_the_maximum_over_neighbours_is_checked_too(is_sound, gpu, monkeypatch):
    sound, x = gpu.gather_max, torch.randn(50, 5)
    found = knn(torch.rand(50, 3), 4, backend="torch")
    monkeypatch.setattr(gpu, "gather_max", lambda *args: sound(*args) + (not is_sound))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        assert torch.equal(gather_max(x, found), x[found.index].amax(1))
    assert any("kernel for gather_max" in str(each.message) for each in said) != is_sound


@pytest.mark.parametrize("ragged", [False, True], ids=["dense", "ragged"])
@pytest.mark.parametrize("name", CEILINGS)
def test_a_step_stays_under_its_ceilings(name, ragged):
    from benchmarks import launches

    costs = launches.count(launches.Step(name, name, ragged))
    assert 500 < costs.launches <= CEILINGS[name][0]
    assert 0.5 < costs.saved_bytes / 2**30 <= CEILINGS[name][1]
    assert costs.blocking_copies == 0
    assert 0 < costs.copies <= 20 if ragged else costs.copies == 0
