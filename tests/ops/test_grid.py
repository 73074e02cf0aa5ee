"""Grid subsampling, and the maximum over neighbours, on every back end."""

import math

import pytest
import torch
from torch.testing import assert_close

from dsp_plugins.errors import InputError
from dsp_plugins.ops import ball_query, gather_max, grid_subsample, knn
from tests.helpers import DEGENERATE_CLOUDS, assert_same_function, clouds
from tests.reference import pyramid as reference


def assert_matches_the_reference(pos, size, sizes, backend):
    cells = grid_subsample(pos, size, sizes=sizes, backend=backend)
    groups, counts, first = [], [], 0
    for cloud in pos.split(sizes):
        own = reference.cells(cloud, size)
        groups += [[first + row for row in rows] for rows in own]
        counts.append(len(own))
        first += len(cloud)
    assert cells.inverse.tolist() == reference.owners(groups)
    assert cells.counts.tolist() == list(map(len, groups))
    assert list(cells.layout.sizes) == cells.batch.bincount(minlength=len(sizes)).tolist() == counts
    assert_close(cells.pos, reference.means(pos.double(), groups).to(pos.dtype))
    return cells, groups


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("size", [(0.3, 0.3, 0.3), (0.5, 0.01, 0.001), (0.4, 0.4, math.inf)])
def test_cells_of_a_ragged_batch(backend, size, dtype):
    sizes = [1, 0, 300, 3, 17, 0]
    assert_matches_the_reference(clouds(sizes, dtype=dtype)[1], size, sizes, backend)


@pytest.mark.parametrize("stray", [(6e6, 0, 0), (-6e6, 6e6, 6e6), (1e30, 0, -1e30)])
def test_any_extent(backend, stray):
    pos = clouds([100])[1]
    pos[7] = pos.new_tensor(stray)
    assert_matches_the_reference(pos, (0.25, 0.25, 0.25), [100], backend)


@pytest.mark.parametrize("name", DEGENERATE_CLOUDS)
def test_degenerate_clouds(backend, name):
    pos = DEGENERATE_CLOUDS[name]()
    assert_matches_the_reference(pos, (0.1, 0.1, 0.1), [len(pos)], backend)


def test_points_on_borders_belong_to_the_cell_above(backend):
    lattice = torch.cartesian_prod(*[torch.tensor([-1, -0.5, -0.0, 0, 0.5])] * 3)
    assert len(assert_matches_the_reference(lattice, (0.5, 0.5, 1), [125], backend)[1]) == 32


def test_no_points(backend):
    cells = grid_subsample(torch.zeros(0, 3), 1, backend=backend)
    assert cells.pos.shape == (0, 3)
    assert cells.to_points(cells.mean(torch.zeros(0, 4))).shape == (0, 4)


def test_point_order_does_not_matter_and_cell_means_are_kept(backend):
    pos, order = clouds([3000], dtype=torch.float32)[1], torch.randperm(3000)
    cells, shuffled = (grid_subsample(each, 0.2, backend=backend) for each in (pos, pos[order]))
    assert torch.equal(shuffled.pos, cells.pos)
    assert torch.equal(shuffled.inverse, cells.inverse[order])
    assert torch.equal(grid_subsample(cells.pos, 0.2, backend=backend).pos, cells.pos)


@pytest.mark.parametrize("size", [0.6, 0.001], ids=["shared", "one-point"])
@pytest.mark.parametrize("shape", [(), (3,), (37,), (2, 3)])
def test_means_and_their_gradients(backend, shape, size):
    x, pos = torch.randn(200, *shape).double(), clouds([200])[1]
    cells, groups = assert_matches_the_reference(pos, (size,) * 3, [200], backend)
    assert_same_function(
        torch.nn.Identity(),
        lambda _, x: cells.to_points(cells.mean(x).sin()),
        lambda _, x: reference.means(x, groups).sin()[reference.owners(groups)],
        x,
    )


@pytest.mark.parametrize("fraction", [0, 0.25, 0.9])
def test_quantiles_leave_out_infinity(backend, fraction):
    pos, values = clouds([500])[1], torch.randint(30, (500,)).double()
    values[(torch.rand(500) < 0.2) | (pos < 0).all(1)] = math.inf
    cells, groups = assert_matches_the_reference(pos, (1, 1, 1), [500], backend)
    finite = [sorted(filter(math.isfinite, values[rows].tolist())) for rows in groups]
    expected = [own[int(fraction * len(own))] if own else math.inf for own in finite]
    assert cells.quantile(values, fraction).tolist() == expected


@pytest.mark.parametrize("size", [0, -1, math.nan, (1, 1), "1", None])
def test_a_bad_cell_size_is_named(size):
    with pytest.raises(InputError, match="cell_size must be a positive number"):
        grid_subsample(torch.rand(5, 3), size)


def test_features_of_other_points_are_refused():
    with pytest.raises(InputError, match="each of the 5 points"):
        grid_subsample(torch.rand(5, 3), 1).mean(torch.rand(4, 2))


@pytest.mark.parametrize("channels", [1, 16, 37])
def test_gather_max_and_its_gradient(backend, channels):
    x, pos, _ = clouds([60], channels)
    found = ball_query(pos, 0.5, 6, query=torch.cat([pos[:20] + 0.1, pos[:1] + 100]))
    balls = [rows[kept] for rows, kept in zip(found.index, found.mask, strict=True)]
    assert_same_function(
        torch.nn.Identity(),
        lambda _, x: gather_max(x, found, backend=backend),
        lambda _, x: torch.stack([x[rows].amax(0) if len(rows) else 0 * x[0] for rows in balls]),
        x,
    )


def test_gather_max_of_ties_and_of_nan(backend):
    found = knn(torch.arange(9.0).view(3, 3), 3)
    x = torch.tensor([[1, 5], [1, math.nan], [1, 7]], requires_grad=True)
    out = gather_max(x, found, backend=backend)
    out[:, 0].sum().backward()
    assert out[:, 1].isnan().all()
    assert x.grad[:, 0].tolist() == [1, 1, 1]  # Each point is its own first neighbour.
