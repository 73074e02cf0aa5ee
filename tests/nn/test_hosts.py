"""DualScaleConv around PyG's own convolutions."""

import pytest
import torch
import torch_geometric.nn as pyg
from torch.nn import Linear
from torch.testing import assert_close

from dsp_plugins.nn import DPCTConv, DualScaleConv, PAConv
from tests.helpers import assert_same_function, clouds, scrambled
from tests.reference.geometry import farthest_points, graph
from tests.reference.layers import dual_scale_conv

ON_GRAPH = lambda conv, x, pos, batch, edges: conv(x, edges)  # noqa: E731
ON_POINTS = lambda conv, x, pos, batch, edges: conv(x, pos, edges)  # noqa: E731
ON_CLOUDS = lambda conv, x, pos, batch, edges: conv(x, batch)  # noqa: E731

BIPARTITE_HOSTS = {
    "EdgeConv": (lambda: pyg.EdgeConv(Linear(8, 4)), ON_GRAPH),
    "SAGEConv": (lambda: pyg.SAGEConv(4, 4), ON_GRAPH),
    "GATConv": (lambda: pyg.GATConv(4, 4, add_self_loops=False), ON_GRAPH),
    "PointNetConv": (lambda: pyg.PointNetConv(Linear(7, 4), add_self_loops=False), ON_POINTS),
    "PointTransformerConv": (
        lambda: pyg.PointTransformerConv(4, 4, add_self_loops=False),
        ON_POINTS,
    ),
}
HOSTS = BIPARTITE_HOSTS | {
    "GCNConv": (lambda: pyg.GCNConv(4, 4), ON_GRAPH),
    "PointNetConv with loops": (lambda: pyg.PointNetConv(Linear(7, 4)), ON_POINTS),
    "GraphNorm": (lambda: pyg.GraphNorm(4), ON_CLOUDS),
    "DPCTConv": (lambda: DPCTConv(4, 2), ON_CLOUDS),
}


@pytest.mark.parametrize("name", HOSTS)
def test_matches_the_reference(name):
    build, call = HOSTS[name]

    def plain(layer, x, pos, batch):
        f_local = call(layer.conv, x, pos, batch, graph(pos, batch, 5))
        return dual_scale_conv(layer, f_local, x, pos, batch)

    layer = scrambled(DualScaleConv(build(), 4, 4, k=5, resolution=3))
    assert_same_function(
        layer, lambda layer, *inputs: layer(*inputs), plain, *clouds([30, 3, 9], 4)
    )


@pytest.mark.parametrize("name", BIPARTITE_HOSTS)
def test_across_a_downsampling_step(name):
    build, call = HOSTS[name]
    x, pos, batch = clouds([30, 3, 9], 4)
    kept = farthest_points(pos, batch, 6)
    edges = graph(pos, batch, 5, query=pos[kept], query_batch=batch[kept])

    def plain(layer, x, pos):
        f_local = call(layer.conv, (x, x[kept]), (pos, pos[kept]), None, edges)
        return dual_scale_conv(layer, f_local, x, pos, batch, kept)

    def ours(layer, x, pos):
        return layer((x, x[kept]), (pos, pos[kept]), (batch, batch[kept]))

    assert_same_function(
        scrambled(DualScaleConv(build(), 4, 4, k=5, resolution=3)), ours, plain, x, pos
    )


@pytest.mark.parametrize("name", HOSTS)
def test_without_its_own_terms_it_is_exactly_the_host(name):
    build, call = HOSTS[name]
    host, (x, pos, batch) = build(), clouds([30, 9], 4, torch.float32)
    layer = DualScaleConv(host, 4, 4, weights=(1, 0), fusion=False)
    assert list(layer.parameters()) == list(host.parameters())
    assert torch.equal(layer(x, pos, batch), call(host, x, pos, batch, graph(pos, batch, 8)))


def test_a_given_graph_and_further_keywords_reach_the_host():
    x, pos, _ = clouds([10], 4, torch.float32)
    host, edges, weight = pyg.GCNConv(4, 4), torch.randint(10, (2, 30)), torch.rand(30)
    layer = DualScaleConv(host, 4, 4, weights=(1, 0), fusion=False)
    assert_close(layer(x, pos, None, edges, edge_weight=weight), host(x, edges, weight))


def test_a_host_with_no_features():
    layer = DualScaleConv(pyg.PointNetConv(Linear(3, 4), add_self_loops=False), 0, 4)
    _, pos, batch = clouds([10, 10], dtype=torch.float32)
    assert layer(None, pos, batch).shape == (20, 4)
    assert layer(None, (pos, pos[::2]), (batch, batch[::2])).shape == (10, 4)


def test_mistakes_are_named():
    x, pos, _ = clouds([10], 4, torch.float32)
    with pytest.raises(ValueError, match="add_self_loops=False"):
        DualScaleConv(pyg.PointNetConv(Linear(7, 4)), 4, 4)((x, None), (pos, pos[:3]))
    with pytest.raises(ValueError, match=r"returned shape \(10, 6\), not a row of out_channels=4"):
        DualScaleConv(pyg.GCNConv(4, 6), 4, 4)(x, pos)
    with pytest.raises(ValueError, match="EdgeConv does not fit in_channels=4"):
        DualScaleConv(pyg.EdgeConv(Linear(4, 4)), 4, 4)(x, pos)


@pytest.mark.parametrize("name", ["EdgeConv", "PointNetConv"])
def test_the_graph_follows_the_hosts_flow(name):
    x, pos, batch = clouds([30, 9], 4, torch.float32)
    layer, reverse = (
        DualScaleConv(
            pyg.EdgeConv(Linear(8, 4), flow=flow)
            if name == "EdgeConv"
            else pyg.PointNetConv(Linear(7, 4), add_self_loops=False, flow=flow),
            *(4, 4),
        )
        for flow in ("source_to_target", "target_to_source")
    )
    reverse.load_state_dict(layer.state_dict())
    assert_close(reverse(x, pos, batch), layer(x, pos, batch))
    with pytest.raises(ValueError, match='flow="source_to_target"'):
        reverse((x, x[:3]), (pos, pos[:3]))


class Around(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.inner = conv

    def forward(self, x, pos, edge_index):
        return self.inner(x, pos, edge_index)


def test_hosts_that_would_give_wrong_results_are_refused():
    x, pos, _ = clouds([10], 4, torch.float32)
    with pytest.raises(ValueError, match="Build PointNetConv with add_self_loops=False"):
        DualScaleConv(Around(pyg.PointNetConv(Linear(7, 4))), 4, 4)((x, None), (pos, pos[:3]))
    for host in (pyg.GCNConv(4, 4, cached=True), Around(pyg.GCNConv(4, 4, cached=True))):
        with pytest.raises(ValueError, match="cached=False"):
            DualScaleConv(host, 4, 4)
    with pytest.raises(ValueError, match="k=20 would have no effect, because PAConv"):
        DualScaleConv(PAConv(4, 4), 4, 4, k=20)
