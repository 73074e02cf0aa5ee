import random

import pytest
import torch

from dsp_plugins.ops import farthest_point_sample
from tests.helpers import batch_of
from tests.reference.geometry import farthest_points


@pytest.mark.parametrize("seed", range(16))
def test_agrees_with_brute_force(backend, seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    batch = batch_of([draw.choice([0, 1, 7, 256, 257, 900]) for _ in range(3)] + [2])
    pos = torch.randn(len(batch), 3, dtype=draw.choice([torch.float32, torch.float64]))
    pos = (2 * pos).round() if seed % 2 else pos
    count = draw.choice([1, 5, 70])
    picked = farthest_point_sample(pos, count, batch, backend=backend)
    assert picked.tolist() == farthest_points(pos, batch, count).tolist()


def test_ties_on_a_lattice_go_to_the_lower_index(backend):
    lattice = torch.cartesian_prod(*[torch.arange(5.0)] * 3)
    assert farthest_point_sample(lattice, 3, backend=backend).tolist() == [0, 124, 14]


@pytest.mark.parametrize(("rows", "wanted"), [(64, 32), (600, 600)])
def test_repeated_points_still_give_distinct_indices(backend, rows, wanted):
    pos = torch.randn(8, 3).repeat(rows // 8, 1)
    picked = farthest_point_sample(pos, wanted, backend=backend)
    assert len(picked.unique()) == wanted
    assert len(pos[picked[:8]].unique(dim=0)) == 8


def test_point_order_does_not_matter(backend):
    pos, order = torch.randn(2000, 3), torch.randperm(2000)
    shuffled = farthest_point_sample(pos[order], 200, backend=backend)
    assert torch.equal(order[shuffled], farthest_point_sample(pos, 200, backend=backend))


def test_no_points(backend):
    assert farthest_point_sample(torch.zeros(0, 3), 4, backend=backend).shape == (0,)


def test_positions_must_be_xyz():
    with pytest.raises(ValueError, match="3 columns"):
        farthest_point_sample(torch.zeros(5, 6), 2)


def test_once_only_duplicates_are_left_the_lowest_rows_follow(backend):
    pos = torch.zeros(700, 3).index_fill(0, torch.tensor([2, 600]), 1)
    picked = farthest_point_sample(pos, 100, backend=backend)
    assert picked.tolist() == [2, 0, 1, *range(3, 100)]
