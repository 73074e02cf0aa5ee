"""Inputs and comparisons that many tests share."""

import copy
from pathlib import Path

import torch
from torch.testing import assert_close

from dsp_plugins.nn import MLP

ROOT = Path(__file__).parent.parent
CONFIGS = ROOT / "mmdet3d_configs"

DEGENERATE_CLOUDS = {
    "copies": lambda: torch.full((20, 3), 0.3),
    "floor": lambda: torch.rand(40, 3) * torch.tensor([1, 1, 0]),
    "line": lambda: torch.linspace(0, 1, 30)[:, None] * torch.ones(3),
    "speck": lambda: torch.cat([0.5 + 1e-6 * torch.rand(30, 3), torch.ones(1, 3)]),
}


def batch_of(sizes):
    return torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))


def clouds(sizes, channels=0, dtype=torch.float64):
    """Random ``x``, ``pos`` and ``batch``."""
    count = sum(sizes)
    pos = torch.rand(count, 3, dtype=dtype) * 2 - 1
    return torch.randn(count, channels, dtype=dtype), pos, batch_of(sizes)


def scrambled(module, training=False):
    """``module`` in float64, without dropout, and with norms that are not the identity."""
    for part in module.modules():
        if isinstance(part, MLP):
            part.dropout = ()
        if isinstance(part, torch.nn.BatchNorm1d | torch.nn.LayerNorm):
            torch.nn.init.normal_(part.weight, 0.5, 0.7)  # Some scales are negative.
            torch.nn.init.normal_(part.bias, 0, 0.3)
        if isinstance(part, torch.nn.BatchNorm1d):
            part.running_mean.normal_(0, 0.3)
            part.running_var.uniform_(0.5, 2)
    return module.double().train(training)


def assert_same_function(module, first, second, *inputs):
    """Both ``(module, *inputs)`` functions agree in values, and in every gradient."""
    results = []
    for function in (first, second):
        own = copy.deepcopy(module)
        leaves = [x.clone().requires_grad_() if x.is_floating_point() else x for x in inputs]
        out = function(own, *leaves)
        (out * torch.linspace(-1, 2, out.numel()).sin().view_as(out)).sum().backward()
        named = {**dict(own.named_parameters()), **dict(enumerate(leaves))}
        gradients = {
            name: torch.zeros_like(x) if x.grad is None else x.grad
            for name, x in named.items()
            if x.requires_grad
        }
        results.append((out, gradients))
    assert results[0][0].abs().sum() > 0
    assert_close(*results, rtol=1e-6, atol=1e-6)


def assert_finite_with_gradients(module, out):
    out.float().square().mean().backward()
    assert out.isfinite().all()
    for name, parameter in module.named_parameters():
        assert parameter.grad is not None, f"{name} would stall distributed training"
        assert parameter.grad.isfinite().all(), name
