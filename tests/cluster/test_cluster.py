"""With torch-cluster and torch-scatter installed. These fail, and do not skip, without them."""

import math

import pytest
import torch
import torch_cluster
import torch_geometric.typing
from torch.testing import assert_close

from dsp_plugins import nn, ops
from tests.helpers import assert_same_function, clouds, scrambled
from tests.nn.cases import LAYERS, call
from tests.ops.test_neighbours import as_lists
from tests.reference.geometry import farthest_points, neighbour_lists

SIZES = [[200], [50, 1, 0, 3, 90], [0, 7, 7], [0]]


@pytest.mark.parametrize("radius", [math.inf, 0.4])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_searches_meet_the_contract_on_clouds_without_ties(sizes, radius):
    (_, pos, batch), (_, query, query_batch) = clouds(sizes), clouds([9] * len(sizes))
    found = ops.ball_query(pos, radius, 8, batch, query, query_batch, backend="torch_cluster")
    assert as_lists(found) == neighbour_lists(pos, batch, query, query_batch, 8, radius)


@pytest.mark.parametrize("count", [1, 7, 60])
@pytest.mark.parametrize("sizes", SIZES[:-1], ids=str)
def test_sampling_meets_the_contract_on_clouds_without_ties(sizes, count):
    _, pos, batch = clouds(sizes, dtype=torch.float32)
    picked = ops.farthest_point_sample(pos, count, batch, backend="torch_cluster")
    assert picked.tolist() == farthest_points(pos, batch, count).tolist()


@pytest.mark.parametrize("name", [name for name in LAYERS if name != "dpct"])
def test_its_knn_graph_feeds_our_layers(name):
    layer, (x, pos, batch) = scrambled(LAYERS[name]()), clouds([40, 9], 8)
    edge_index = torch_cluster.knn_graph(pos, 16, batch, loop=True)
    assert_close(call(layer, x, pos, batch, edge_index), call(layer, x, pos, batch))


def test_its_radius_graph_feeds_our_layers():
    conv, (x, pos, batch) = scrambled(nn.KPConv(8, 8, k=64, radius=0.7)), clouds([40, 9], 8)
    edge_index = torch_cluster.radius_graph(pos, 0.7, batch, loop=True, max_num_neighbors=64)
    assert_close(conv(x, pos, batch, edge_index), conv(x, pos, batch))


@pytest.mark.parametrize("name", LAYERS)
def test_torch_scatter_changes_nothing(name, monkeypatch):
    assert torch_geometric.typing.WITH_TORCH_SCATTER
    x, pos, batch = clouds([40, 9], 8)
    edge_index = torch_cluster.knn_graph(pos, 6, batch, loop=True)

    def without(layer, x):
        monkeypatch.setattr(torch_geometric.typing, "WITH_TORCH_SCATTER", False)
        return call(layer, x, pos, batch, edge_index)

    layer = scrambled(LAYERS[name]())
    assert_same_function(layer, lambda m, x: call(m, x, pos, batch, edge_index), without, x)
