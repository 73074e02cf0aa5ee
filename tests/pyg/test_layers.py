"""The drop-in layers against PyG's own, in values, gradients and running statistics."""

import copy
import pickle

import pytest
import torch
import torch_geometric.nn as geometric
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close

from benchmarks.pyg import NETWORKS, networks_on
from dsp_plugins import pyg
from tests.helpers import clouds, scrambled


def sequential(a, b):
    inner = nn.Sequential(nn.Linear(a, 9), nn.ReLU(), nn.BatchNorm1d(9))
    return nn.Sequential(inner, nn.ReLU(), nn.Linear(9, b), nn.BatchNorm1d(b))


EDGE_NETWORKS = {
    "mlp": lambda lib, a, b: lib.MLP([a, 20, b]),
    "one layer": lambda lib, a, b: lib.MLP([a, b]),
    "ends in relu": lambda lib, a, b: lib.MLP([a, b, b], plain_last=False),
    "one with relu": lambda lib, a, b: lib.MLP([a, b], plain_last=False, bias=False),
    "no norm": lambda lib, a, b: lib.MLP([a, 24, b], norm=None, plain_last=False),
    "act first": lambda lib, a, b: lib.MLP([a, 7, b], act="leaky_relu", act_first=True),
    "layer norm": lambda lib, a, b: lib.MLP([a, 7, b], norm="layer_norm"),
    "pygs mlp": lambda lib, a, b: geometric.MLP([a, 7, b]),
    "sequential": lambda lib, a, b: sequential(a, b),
    "no linear first": lambda lib, a, b: nn.Sequential(nn.Tanh(), lib.Linear(a, b)),
}


def assert_same_as_pygs(build, call, x, training=True):
    """``build(library)`` makes the module, and ``call(module, x)`` runs it."""
    theirs, ours = scrambled(build(geometric), training), build(pyg).double().train(training)
    ours.load_state_dict(theirs.state_dict())
    assert_same_results((theirs, ours), call, x)


def assert_same_results(modules, call, x):
    results = []
    for module in modules:
        torch.manual_seed(0)
        own = x.clone().requires_grad_()
        out = call(module, own)
        (out * torch.arange(out.numel()).sin().view_as(out)).sum().backward()
        gradients = {name: each.grad for name, each in module.named_parameters()}
        results.append((out, own.grad, gradients, module.state_dict()))
    assert_close(*results, rtol=1e-6, atol=1e-6)


def random_edges(sources=30, targets=30):
    """They are in no order, and the last two targets have none."""
    edges = torch.cartesian_prod(torch.arange(sources), torch.arange(targets - 2))
    return edges[torch.randperm(len(edges))[:150]].T


@pytest.fixture(params=EDGE_NETWORKS.values(), ids=EDGE_NETWORKS)
def network(request):
    return request.param


def test_networks_alone(network, training):
    x = clouds([700], 6)[0] + 100
    assert_same_as_pygs(lambda lib: network(lib, 6, 5), lambda m, x: m(x), x, training)


def test_dropout_draws_as_pygs_does(training):
    x = clouds([30], 6)[0]
    assert_same_as_pygs(lambda lib: lib.MLP([6, 8, 5], dropout=0.5), lambda m, x: m(x), x, training)


@pytest.mark.parametrize("width", [3, 20])
def test_edge_conv(network, width, training):
    edges = random_edges(30, 12)
    assert_same_as_pygs(
        lambda lib: lib.EdgeConv(network(lib, 2 * width, 5)),
        lambda conv, x: conv((x, 2 * x[:12]), edges),
        clouds([30], width)[0],
        training,
    )


@pytest.mark.parametrize("aggr", ["max", "mean"])
@pytest.mark.parametrize("sizes", [[30, 30], [30, 3]], ids=str)
def test_dynamic_edge_conv_is_edge_conv_on_the_nearest_features(network, sizes, aggr):
    x, _, batch = clouds(sizes, 20)
    edges = pyg.knn_graph(x, 5, batch, loop=True)
    assert_same_as_pygs(
        lambda lib: (
            pyg.DynamicEdgeConv(network(lib, 40, 6), 5, aggr)
            if lib is pyg
            else lib.EdgeConv(network(lib, 40, 6), aggr)
        ),
        lambda conv, x: conv(x, batch if isinstance(conv, pyg.DynamicEdgeConv) else edges),
        x,
    )


@pytest.mark.parametrize("loops", [False, True])
@pytest.mark.parametrize("width", [0, 4])
def test_point_net_conv(network, width, loops):
    edges = random_edges(30, 12)
    assert_same_as_pygs(
        lambda lib: lib.PointNetConv(network(lib, width + 3, 5), lib.Linear(5, 2), loops),
        lambda conv, x: conv(x[:, 3:] if width else None, (x[:, :3], x[-12:, :3]), edges),
        clouds([30], width + 3)[0],
    )


@pytest.mark.parametrize("loops", [False, True])
@pytest.mark.parametrize("scores", [1, 20])
def test_point_transformer_conv(network, scores, loops):
    edges = random_edges(30, 12)
    assert_same_as_pygs(
        lambda lib: lib.PointTransformerConv(
            (4, 2), 20, network(lib, 3, 20), network(lib, 20, scores), loops
        ),
        lambda conv, x: conv((x[:, 3:], x[:12, 5:]), (x[:, :3], x[-12:, :3]), edges),
        clouds([30], 7)[0],
    )


@pytest.mark.parametrize("options", [{}, {"aggr": "mean"}, {"flow": "target_to_source"}], ids=str)
@pytest.mark.parametrize(
    ("name", "arguments"), [("PointNetConv", ()), ("PointTransformerConv", (3, 4))]
)
def test_defaults_and_options_of_message_passing(name, arguments, options):
    edges = random_edges()
    assert_same_as_pygs(
        lambda lib: getattr(lib, name)(*arguments, **options),
        lambda conv, x: conv(x.sin(), x, edges),
        clouds([30], 3)[0],
    )


@pytest.mark.parametrize("size", [None, 6])
@pytest.mark.parametrize("step", [1, -1], ids=["sorted", "unsorted"])
def test_global_max_pool(step, size):
    x, _, batch = clouds([5, 0, 1, 9], 4)
    batch = torch.tensor(batch.tolist()[::step])
    assert_close(pyg.global_max_pool(x, batch, size), geometric.global_max_pool(x, batch, size))


def test_hooks_pruning_and_overrides_take_effect():
    class Doubling(pyg.EdgeConv):
        def message(self, x_i, x_j):
            return 2 * super().message(x_i, x_j)

    x, edges, seen = torch.randn(30, 3), random_edges(), []
    conv = pyg.EdgeConv(pyg.MLP([6, 8, 5]))
    assert_close(
        copy.deepcopy(conv)(x, edges) * 2, _with_state(Doubling(pyg.MLP([6, 8, 5])), conv)(x, edges)
    )
    for register in (conv.register_message_forward_hook, conv.nn.lins[0].register_forward_hook):
        handle = register(lambda module, inputs, out: seen.append(out.shape))
        conv(x, edges)
        handle.remove()
    assert seen == [(150, 5), (150, 8)]
    prune.l1_unstructured(conv.nn.lins[1], "weight", 1.0)
    assert_close(conv.nn(x.repeat(1, 2)), conv.nn.lins[1].bias.expand(30, -1))


def _with_state(module, other):
    module.load_state_dict(other.state_dict())
    return module


def test_lazy_widths_pickling_and_autocast():
    conv, x = pyg.DynamicEdgeConv(pyg.MLP([-1, 8, 5]), 4).eval(), torch.randn(30, 3)
    out = conv(x)
    assert_close(pickle.loads(pickle.dumps(conv))(x), out)
    with torch.autocast("cpu"):
        assert_close(conv(x).float(), out, rtol=0.05, atol=0.05)


def test_an_edge_outside_the_points_is_refused():
    with pytest.raises(IndexError):
        pyg.PointNetConv()(None, torch.rand(4, 3), torch.tensor([[0, 9], [1, 2]]))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_script_written_for_pyg_runs_after_changing_its_import(name):
    """The reference is the same script on PyG's own layers, wherever those run without pyg-lib."""
    ours, plain = networks_on("dsp_plugins.pyg"), networks_on("dsp_plugins.pyg")
    for layer in ("MLP", "PointNetConv", "PointTransformerConv", "global_max_pool"):
        plain[layer] = getattr(geometric, layer)
    first, second = plain[name](5).double(), ours[name](5).double()
    _, pos, batch = clouds([70, 45, 70])
    assert_same_results((first, _with_state(second, first)), lambda m, x: m(x, batch), pos / 3)
