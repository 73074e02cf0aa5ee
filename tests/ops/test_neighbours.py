import math
import random

import pytest
import torch

from dsp_plugins.ops import ball_query, knn
from tests.helpers import batch_of, clouds
from tests.reference.geometry import neighbour_lists

LATTICE = torch.cartesian_prod(*[torch.arange(5.0)] * 3)


def as_lists(neighbours):
    rows = zip(neighbours.index, neighbours.mask, strict=True)
    return [index[mask].tolist() for index, mask in rows]


@pytest.mark.parametrize("seed", range(24))
def test_agrees_with_brute_force(backend, seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    count, dims = draw.randint(1, 4), draw.choice([2, 3, 3, 3, 7])
    batch, query_batch = (
        batch_of([draw.choice([0, 1, 5, 32, 33, 150]) for _ in range(count)] + [1])
        for _ in range(2)
    )
    dtype = draw.choice([torch.float32, torch.float64])
    pos, query = (torch.randn(len(b), dims, dtype=dtype) for b in (batch, query_batch))
    if seed % 2:  # Many ties and repeated points.
        pos, query = pos.round(), query.round()
    if seed % 3 == 0:
        query, query_batch = pos, batch
    k, radius = draw.choice([1, 3, 8, 40, 200]), draw.choice([math.inf, 0, 0.5, 1, 2])

    found = ball_query(pos, radius, k, batch, query, query_batch, backend=backend)

    assert as_lists(found) == neighbour_lists(pos, batch, query, query_batch, k, radius)
    assert found.index.shape == (len(query), k)
    assert 0 <= found.index.min() <= found.index.max() < len(pos)
    assert found.mask.all() or not found.is_full


def test_ties_on_a_lattice_go_to_the_lower_index(backend):
    assert as_lists(knn(LATTICE, 5, backend=backend))[62] == [62, 37, 57, 61, 63]


def test_a_ball_includes_its_boundary(backend):
    assert as_lists(ball_query(LATTICE, 1, 30, backend=backend))[62] == [62, 37, 57, 61, 63, 67, 87]


def test_an_overfull_ball_keeps_the_nearest(backend):
    order = torch.randperm(100)
    pos = (order / 1000)[:, None].expand(-1, 3)
    found = ball_query(pos, 1, 8, query=torch.zeros(1, 3), backend=backend)
    assert order[found.index[0]].tolist() == list(range(8))


def test_a_far_query_has_an_empty_ball_and_a_full_knn(backend):
    far = torch.full((1, 3), 1e15)
    assert as_lists(ball_query(LATTICE, 1, 4, query=far, backend=backend)) == [[]]
    assert knn(LATTICE, 4, query=far * 1e15, backend=backend).mask.all()


def test_distances_come_from_differences(backend):
    assert torch.equal(
        knn(LATTICE + 1e6, 9, backend=backend).index, knn(LATTICE, 9, backend=backend).index
    )


def test_edge_index_has_neighbours_in_row_0_and_no_spare_slots(backend):
    pos = torch.tensor([[0.0, 0, 0], [1, 0, 0], [5, 0, 0]])
    edge_index = knn(pos, 3, torch.tensor([0, 0, 2]), backend=backend).edge_index()
    assert edge_index.tolist() == [[0, 1, 1, 0, 2], [0, 0, 1, 1, 2]]


def test_no_points(backend):
    nothing = torch.zeros(0, 3)
    assert knn(nothing, 4, backend=backend).edge_index().shape == (2, 0)
    assert knn(nothing, 4, torch.zeros(0, dtype=torch.long), backend=backend).index.shape == (0, 4)
    assert not knn(nothing, 4, query=LATTICE, backend=backend).mask.any()


def test_autocast_strides_and_half_precision_change_nothing(backend):
    pos = torch.randn(3, 400).bfloat16().T
    expected = knn(pos.float().contiguous(), 8, backend=backend).index
    with torch.autocast("cpu"):
        assert torch.equal(knn(pos, 8, backend=backend).index, expected)


def test_back_ends_agree_on_a_large_cloud_with_repeats():
    pos = torch.randn(3000, 3)[torch.randint(3000, (5000,))]
    assert torch.equal(knn(pos, 16).index, knn(pos, 16, backend="torch").index)


def test_sizes_stand_in_for_batch(backend):
    _, pos, batch = clouds([9] * 33)
    by_sizes = knn(pos, 4, sizes=[9] * 33, backend=backend)
    assert as_lists(by_sizes) == neighbour_lists(pos, batch, pos, batch, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batch": torch.tensor([0, 1, 0, 1])}, "sorted.*argsort"),
        ({"batch": torch.tensor([0, 0, 1])}, "one integer for each of the 4"),
        ({"sizes": [2, 3]}, "add up to the 4"),
        ({"pos": torch.tensor([[0, 0, 0], [0, math.nan, 0]])}, "NaN.*row 1.*isfinite"),
        ({"query": torch.tensor([[0, -math.inf, 0]])}, "query has NaN or infinite"),
        ({"pos": torch.zeros(2, 4, 3)}, "shape .points, coordinates"),
        ({"query": torch.zeros(2, 2)}, "2 columns but pos has 3"),
        ({"batch": torch.tensor([0, 0, 1, 1]), "query": torch.zeros(2, 3)}, "pass query_batch"),
        ({"k": 0}, "k must be positive"),
        ({"backend": "cuda"}, "backend must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        knn(**{"pos": torch.zeros(4, 3), "k": 2, **arguments})
