"""The operators that carry features, and so gradients."""

import math

import pytest
import torch
from torch.testing import assert_close

from dsp_plugins import ops
from dsp_plugins.ops.fused.linear import linear
from dsp_plugins.ops.fused.moments import moments
from tests.helpers import assert_same_function, batch_of, clouds
from tests.reference import geometry
from tests.reference.layers import max_by

NO_PARAMETERS = torch.nn.Identity()


def test_encoding():
    assert_same_function(
        NO_PARAMETERS,
        lambda _, pos: ops.high_frequency_encoding(pos),
        lambda _, pos: geometry.gamma(pos),
        clouds([20])[1],
    )
    half = ops.high_frequency_encoding(torch.tensor([[0.5]]), 2)
    assert_close(half, torch.tensor([[0.5, 1, 0, 0, -1]]))


@pytest.mark.parametrize("trilinear", [False, True])
@pytest.mark.parametrize("resolution", [1, 3, 8])
def test_voxelize_and_devoxelize(resolution, trilinear):
    def ours(_, x, pos, batch):
        grid = ops.voxel_grid(pos, resolution, batch)
        return grid.devoxelize(grid.voxelize(x), trilinear=trilinear)

    def plain(_, x, pos, batch):
        out = []
        for rows in geometry.cloud_rows(batch):
            grid = geometry.voxelize(x[rows], pos[rows], resolution)
            out.append(geometry.devoxelize(grid, pos[rows], pos[rows], trilinear))
        return torch.cat(out)

    assert_same_function(NO_PARAMETERS, ours, plain, *clouds([60, 1, 25], 4))


def test_cells_are_laid_out_z_fastest_and_are_zero_when_empty():
    pos = torch.tensor([[0.0, 0, -1], [0, 0, 1]])
    cells = ops.voxel_grid(pos, 4).voxelize(torch.tensor([[5.0], [7.0]])).view(4, 4, 4)
    assert (cells[2, 2, 0], cells[2, 2, 3], cells.sum()) == (5, 7, 12)


@pytest.mark.parametrize("power", [1, 2])
def test_interpolation(backend, power):
    (x, pos, batch), (_, query, query_batch) = clouds([20, 2, 1], 5), clouds([30, 4, 3])
    query[0] = pos[3]
    assert_same_function(
        NO_PARAMETERS,
        lambda _, x, p, q: ops.interpolate(
            x, p, q, batch, query_batch, power=power, backend=backend
        ),
        lambda _, x, p, q: geometry.interpolate(x, p, batch, q, query_batch, power),
        *(x, pos, query),
    )


def test_interpolation_from_an_empty_cloud_gives_zeros(backend):
    x, pos, batch = clouds([4, 0], 2)
    out = ops.interpolate(x, pos, pos[:2], batch, torch.tensor([0, 1]), backend=backend)
    assert_close(out, torch.stack([x[0], 0 * x[0]]))


@pytest.mark.parametrize(
    ("k", "mixes", "channels"), [(1, 1, 1), (9, 8, 48), (6, 3, 21), (16, 1, 70)]
)
def test_weighted_gather(backend, k, mixes, channels):
    index = torch.randint(50, (70, k))
    assert_same_function(
        NO_PARAMETERS,
        lambda _, x, weight: ops.weighted_gather(x, index, weight, backend=backend),
        lambda _, x, weight: torch.einsum("qkm,qkc->qmc", weight, x[index]),
        torch.randn(50, channels).double(),
        torch.randn(70, k, mixes).double(),
    )


@pytest.mark.parametrize(("mixes", "channels"), [(1, 1), (16, 32), (5, 21), (3, 70)])
def test_mix_rows(backend, mixes, channels):
    rows = [torch.randint(20, (90,)), torch.randint(7, (90,))]
    assert_same_function(
        NO_PARAMETERS,
        lambda _, a, b, weight: ops.mix_rows([a, b], rows, weight, backend=backend),
        lambda _, a, b, weight: torch.einsum("em,emc->ec", weight, a[rows[0]] + b[rows[1]]),
        *(torch.randn(count, mixes, channels).double() for count in (20, 7)),
        torch.randn(90, mixes).double(),
    )


@pytest.mark.parametrize("shape", [(5000, 66, 64), (70000, 16, 8)])
def test_large_float32_products_match_float64(shape):
    rows, inputs, outputs = shape
    x, weight, bias = (
        torch.randn(rows, inputs + 1)[:, 1:],
        torch.randn(outputs, inputs),
        torch.randn(outputs),
    )
    results = []
    for dtype in (torch.float32, torch.float64):
        leaves = [value.to(dtype).detach().requires_grad_() for value in (x, weight, bias)]
        out = linear(*leaves).relu_()
        results.append([out, *torch.autograd.grad(out.square().sum(), leaves)])
    for ours, exact in zip(*results, strict=True):
        assert (ours - exact).norm() < 1e-5 * exact.norm()


@pytest.mark.parametrize("sizes", [[0, 5, 0, 1, 40, 0], [3000, 1, 2500], [7, 7, 7]])
def test_segment_maxima(backend, sizes):
    segment, layout = batch_of(sizes), ops.Layout(tuple(sizes), batch_of(sizes).device)
    x, weight = torch.randn(sum(sizes), 6).double(), torch.randn(1100, 6).double()
    for ours in (
        lambda _, x, w: ops.segment_max(x @ w.T, layout, backend=backend),
        lambda _, x, w: ops.linear_segment_max(x, w, layout, backend=backend),
    ):
        assert_same_function(
            NO_PARAMETERS, ours, lambda _, x, w: max_by(segment, x @ w.T, len(sizes)), x, weight
        )


def test_a_maximum_does_not_hide_nan(backend):
    x = torch.tensor([[1.0], [math.nan], [3.0]])
    assert ops.segment_max(x, ops.Layout.of(x), backend=backend).isnan().all()


def test_moments():
    assert_same_function(
        NO_PARAMETERS,
        lambda _, x: torch.vstack(moments(x)),
        lambda _, x: torch.vstack([x.mean(0), x.T.cov(correction=0)]),
        torch.randn(50, 4).double() + 3,
    )
