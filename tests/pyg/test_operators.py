"""The functions against plain references. tests/cluster holds them to torch-cluster as well."""

import inspect
import random

import pytest
import torch
import torch_geometric.nn
from torch.nn import functional as F
from torch.testing import assert_close

from dsp_plugins import pyg
from dsp_plugins.errors import InputError
from tests.helpers import assert_same_function, batch_of, clouds


def two_batches(seed):
    """``x``, ``y`` and their batch vectors, with clouds that are empty or smaller than k."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    dims = draw.choice([1, 2, 3, 64])
    batches = [batch_of([*draw.choices([0, 1, 5, 150], k=3), 9]) for _ in range(2)]
    return *(torch.randn(len(batch), dims).double() / dims**0.5 for batch in batches), *batches


def pairs(lists):
    return [[centre, neighbour] for centre, row in enumerate(lists) for neighbour in row]


def distances(x, y, batch_x, batch_y):
    return (y[:, None] - x).norm(dim=2).where(batch_y[:, None] == batch_x, torch.inf)


def k_smallest(distance, k):
    return [row.argsort(stable=True)[: min(k, row.isfinite().sum())].tolist() for row in distance]


@pytest.mark.parametrize("name", [name for name in pyg.__all__ if name != "from_pyg"])
def test_signatures_are_pygs(name):
    ours, theirs = (
        [(each.name, each.default) for each in inspect.signature(function).parameters.values()]
        for function in (getattr(pyg, name), getattr(torch_geometric.nn, name))
    )
    assert ours == theirs


def test_other_names_are_pygs_own():
    from dsp_plugins.pyg import GCNConv

    assert GCNConv is torch_geometric.nn.GCNConv
    assert not hasattr(pyg, "no_such_name")


@pytest.mark.parametrize("seed", range(8))
def test_knn(seed):
    x, y, *batches = two_batches(seed)
    expected = k_smallest(distances(x, y, *batches), 7)
    assert pyg.knn(x, y, 7, *batches).T.tolist() == pairs(expected)


def test_cosine_knn():
    x, y = torch.randn(90, 8), 5 * torch.randn(20, 8)
    expected = k_smallest(1 - F.cosine_similarity(y[:, None], x, dim=2), 4)
    assert pyg.knn(x, y, 4, cosine=True).T.tolist() == pairs(expected)


@pytest.mark.parametrize("most", [3, 32, 10**9])
@pytest.mark.parametrize("seed", range(8))
def test_radius_keeps_the_lowest_indices(seed, most):
    x, y, *batches = two_batches(seed)
    expected = [row.nonzero()[:most, 0].tolist() for row in distances(x, y, *batches) < 2]
    assert pyg.radius(x, y, 2, *batches, most).T.tolist() == pairs(expected)


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("loop", [False, True])
def test_graphs(loop, flow):
    _, pos, batch = clouds([60, 1, 0, 4])
    distance = distances(pos, pos, batch, batch).fill_diagonal_(0 if loop else torch.inf)
    in_ball = [row.nonzero()[:5, 0].tolist() for row in distance < 0.8]
    for graph, expected in (
        (pyg.knn_graph(pos, 5, batch, loop, flow), k_smallest(distance, 5)),
        (pyg.radius_graph(pos, 0.8, batch, loop, 5, flow), in_ball),
    ):
        assert (graph.flip(0) if flow == "source_to_target" else graph).T.tolist() == pairs(
            expected
        )


def test_fps_rounds_each_clouds_count_up_and_starts_at_its_first_point():
    pos, batch = torch.tensor([0, 1, 2, 9, 4, 7, 0, 3, 5.0]), batch_of([5, 0, 1, 3])
    assert pyg.fps(pos, batch, 0.5, random_start=False).tolist() == [0, 3, 4, 5, 6, 8]


def test_a_random_start_follows_torchs_seed():
    _, pos, batch = clouds([3, 3])
    starts = {tuple(pyg.fps(pos, batch, 0.1).tolist()) for _ in range(100)}
    assert starts == {(first, second) for first in range(3) for second in range(3, 6)}
    state = torch.get_rng_state()
    first = pyg.fps(pos, batch)
    torch.set_rng_state(state)
    assert torch.equal(pyg.fps(pos, batch), first)


def test_knn_interpolate_gives_gradients_to_the_features_only():
    (x, pos, batch), (_, fine, fine_batch) = clouds([20, 2], 5), clouds([30, 9])
    fine[0] = pos[3]

    def plain(_, x, pos):
        distance = distances(pos.detach(), fine, batch, fine_batch)
        weight = (distance.argsort().argsort() < 3) / distance.square().clamp(min=1e-16)
        return F.normalize(weight, p=1) @ x

    def ours(_, x, pos):
        return pyg.knn_interpolate(x, pos, fine, batch, fine_batch)

    assert_same_function(torch.nn.Module(), ours, plain, x, pos)


def test_nearest():
    (_, x, batch_x), (_, y, batch_y) = clouds([20, 9]), clouds([4, 5])
    assert_close(pyg.nearest(x, y, batch_x, batch_y), distances(y, x, batch_y, batch_x).argmin(1))


def test_no_points():
    none, some, no_batch = torch.zeros(0, 3), torch.rand(4, 3), torch.zeros(0, dtype=torch.long)
    assert pyg.fps(none).shape == pyg.fps(none, no_batch).shape == (0,)
    for x, y in ((none, some), (some, none)):
        assert pyg.knn(x, y, 2).shape == pyg.radius(x, y, 1).shape == (2, 0)
    assert pyg.knn_graph(none, 2, no_batch).shape == pyg.radius_graph(none, 1).shape == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, batch: pyg.fps(x, batch, 0), "ratio must be"),
        (lambda x, batch: pyg.fps(x, batch.flip(0)), "sorted"),
        (lambda x, batch: pyg.fps(x, batch, batch_size=1), "has 2 clouds"),
        (lambda x, batch: pyg.knn(x, x, 2, batch), "both batch_x and batch_y"),
        (lambda x, batch: pyg.knn(x, x / 0, 2), "NaN or infinite"),
        (lambda x, batch: pyg.radius(x, x[:, :2], 1), "2 columns"),
        (lambda x, batch: pyg.radius(x, x, -1), "negative"),
        (lambda x, batch: pyg.knn_graph(x, 0), "k must be positive"),
        (lambda x, batch: pyg.knn_graph(x, 2, flow="up"), "flow must be"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(*clouds([4, 4])[1:])
