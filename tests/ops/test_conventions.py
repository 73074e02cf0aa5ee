import random

import pytest
import torch

from dsp_plugins.ops import Layout
from dsp_plugins.ops.conventions import first_in_ball, sample_with_repeats
from tests.ops.test_neighbours import as_lists


def lattice_clouds(sizes, dims=3):
    """Whole coordinates, so that there are ties, duplicates and points on a ball's boundary."""
    pos = torch.randint(6, (sum(sizes), dims)).float()
    return pos, Layout.of(pos, sizes=sizes)


@pytest.mark.parametrize("seed", range(10))
def test_first_in_ball_agrees_with_a_scan_in_index_order(backend, seed):
    draw = random.Random(seed)
    k, dims = draw.choice([1, 5, 40]), draw.choice([1, 3, 5])
    inner, outer = draw.choice([(0, 1), (0, 3), (2, 3), (0, 99)])
    pos, layout = lattice_clouds([draw.choice([0, 1, 17, 300]) for _ in range(3)], dims)
    query, query_layout = lattice_clouds([draw.choice([0, 3, 40]) for _ in range(3)], dims)
    distance = (query[:, None] - pos).square().sum(2)
    inside = (distance == 0) | ((distance >= inner**2) & (distance < outer**2))
    inside &= query_layout.batch[:, None] == layout.batch
    found = first_in_ball(pos, layout, query, query_layout, k, (inner**2, outer**2), backend)
    assert as_lists(found) == [row.nonzero()[:k, 0].tolist() for row in inside]


@pytest.mark.parametrize("seed", range(10))
def test_sample_with_repeats_agrees_with_the_textbook_loop(backend, seed):
    draw = random.Random(seed)
    sizes = [draw.choice([0, 1, 17, 300]) for _ in range(3)]
    pos, layout = lattice_clouds(sizes, draw.choice([1, 2, 3, 5]))
    counts = tuple(size and draw.choice([1, 10, 50]) for size in sizes)
    starts, expected = [draw.randrange(size or 1) for size in sizes], []
    for cloud, first, start, count in zip(
        pos.split(sizes), layout.ptr, starts, counts, strict=False
    ):
        gap = torch.full((len(cloud),), torch.inf)
        for _ in range(count):
            expected.append(int(first + start))
            gap = gap.minimum((cloud - cloud[start]).square().sum(1))
            start = gap.argmax()
    wanted = Layout(counts, pos.device)
    assert (
        sample_with_repeats(pos, layout, wanted, torch.tensor(starts), backend).tolist() == expected
    )
