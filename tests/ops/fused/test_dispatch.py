"""Whatever observes or changes a module takes effect, although a fused form would skip it."""

import copy
from collections import Counter

import pytest
import torch
from torch.nn.utils import parametrize, prune
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import aggr

from dsp_plugins import nn
from dsp_plugins.ops.fused.dispatch import can_fuse
from tests.helpers import clouds, scrambled
from tests.models.cases import NETWORKS, run
from tests.nn.cases import LAYERS, call, own_graph

WEIGHTED = torch.nn.Linear | torch.nn.BatchNorm1d | torch.nn.LayerNorm
CONVS = [name for name, build in LAYERS.items() if not hasattr(build(), "conv")]


@pytest.fixture(params=NETWORKS)
def network(request, _seed):
    return scrambled(NETWORKS[request.param]())


def linears_of(network):
    return {name: m for name, m in network.named_modules() if isinstance(m, torch.nn.Linear)}


def replace(network, path, module):
    parent, _, name = path.rpartition(".")
    setattr(network.get_submodule(parent), name, module)


def test_an_untouched_network_is_fused_throughout(network):
    fusable = [m for m in network.modules() if isinstance(m, nn.MLP | nn.NeighbourConv)]
    assert fusable
    assert all(map(can_fuse, fusable))


@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward"])
@pytest.mark.filterwarnings("ignore:Full backward hook")
def test_every_linear_and_norm_fires_its_hook_once(network, kind, training):
    inputs, fired = clouds([40, 30], 2), Counter()
    expected = run(copy.deepcopy(network).train(training), *inputs)
    parts = [module for module in network.modules() if isinstance(module, WEIGHTED)]
    for part in parts:
        getattr(part, f"register_{kind}_hook")(lambda module, *_: fired.update([module]))
    out = run(network.train(training), *inputs)
    out.sum().backward()
    assert fired == Counter(parts)
    assert_close(out, expected)


def test_one_hook_alone_sees_the_whole_input_and_its_true_output(network, monkeypatch):
    monkeypatch.setattr("dsp_plugins.ops.fused.chunks._VALUES_PER_CHUNK", 300)
    inputs, seen = clouds([20], 2), []
    for name, lin in linears_of(network).items():
        seen.clear()
        with lin.register_forward_hook(lambda _, x, out: seen.append((*x, out))), torch.no_grad():
            run(network, *inputs)
        assert len(seen) == 1, name
        assert_close(seen[0][1], torch.nn.functional.linear(seen[0][0], lin.weight, lin.bias))


def test_a_global_hook_sees_every_linear_and_norm(network):
    fired = Counter()
    with torch.nn.modules.module.register_module_forward_hook(lambda m, *_: fired.update([m])):
        run(network, *clouds([40], 2))
    assert {fired[m] for m in network.modules() if isinstance(m, WEIGHTED)} == {1}


@pytest.mark.current_torch
def test_a_flop_counter_sees_every_linear():
    network = NETWORKS["dspoint_scene_segmenter"]().eval()
    with FlopCounterMode(display=False) as counter:
        run(network, *clouds([40], 2, torch.float32))
    counts = counter.get_flop_counts()
    assert all(sum(counts[f"Network.{name}"].values()) > 0 for name in linears_of(network))


def test_pruned_weights_keep_following_their_originals(network):
    expected, inputs = copy.deepcopy(network), clouds([40], 2)
    for name, lin in linears_of(network).items():
        prune.l1_unstructured(lin, "weight", 0.3)
        lin.weight_orig.data *= 1.1  # As an optimiser would. Only the pre-hook updates lin.weight.
        expected.get_submodule(name).weight.data *= 1.1 * lin.weight_mask
    assert_close(run(network, *inputs), run(expected, *inputs))


class LoRA(torch.nn.Linear):
    def __init__(self, base):
        super().__init__(base.in_features, base.out_features)
        self.weight, self.bias = base.weight, base.bias
        self.down = torch.nn.Parameter(0.2 * torch.randn(2, base.in_features).double())
        self.up = torch.nn.Parameter(0.2 * torch.randn(base.out_features, 2).double())

    def forward(self, x):
        return super().forward(x) + x @ self.down.T @ self.up.T


def test_a_subclass_of_linear_that_is_swapped_in_runs(network):
    merged, inputs = copy.deepcopy(network), clouds([40], 2)
    for name, lin in linears_of(network).items():
        replace(network, name, lora := LoRA(lin))
        merged.get_submodule(name).weight.data += lora.up @ lora.down
    assert_close(run(network, *inputs), run(merged, *inputs))


def test_other_norms_and_parametrizations_run():
    conv, (x, pos, _) = scrambled(nn.SetConv(8, (6,))), clouds([20], 8)
    layer = conv.mlp.layers[0]
    parametrize.register_parametrization(layer.lin, "weight", torch.nn.Tanh())
    layer.norm = torch.nn.LayerNorm(6).double()
    edges = torch.cat([x.expand(20, -1, -1), pos - pos[:, None]], 2)
    weight = layer.lin.parametrizations.weight.original.tanh()
    assert_close(conv(x, pos), layer.norm(edges @ weight.T).relu().amax(1))


def test_sync_batch_norm_stays_fused(network):
    inputs = clouds([40, 30], 2)
    synced = torch.nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(network)).eval()
    assert all(can_fuse(m) for m in synced.modules() if isinstance(m, nn.NeighbourConv))
    assert_close(run(synced, *inputs), run(network, *inputs))


@pytest.mark.parametrize("method", ["message", "aggregate", "update"])
@pytest.mark.parametrize("name", CONVS)
def test_an_override_runs_on_a_layers_own_graph(name, method):
    layer, (x, pos, batch) = scrambled(LAYERS[name]()), clouds([20, 7], 8)
    edge_index, before = own_graph(layer, pos, batch), call(layer, x, pos, batch)
    original = getattr(type(layer), method)
    doubled = {method: lambda self, *args, **kwargs: 2 * original(self, *args, **kwargs)}
    layer.__class__ = type("Doubled", (type(layer),), doubled)
    assert not torch.allclose(call(layer, x, pos, batch), before)
    assert_close(call(layer, x, pos, batch), call(layer, x, pos, batch, edge_index))


def test_a_subclass_may_ask_for_other_arguments():
    class Weighted(nn.SetConv):
        def message(self, x_i, x_j, pos_i, pos_j):
            return super().message(x_j, pos_i, pos_j) * x_i[:, :1].square()

    x, pos, _ = clouds([20], 8, torch.float32)
    base, conv = nn.SetConv(8, (4,)).eval(), Weighted(8, (4,)).eval()
    conv.load_state_dict(base.state_dict())
    assert_close(conv(x, pos), base(x, pos) * x[:, :1].square())


def test_a_replaced_aggregation_runs():
    conv, (x, pos, _) = scrambled(nn.DynamicKernelConv(8, k=4)), clouds([20], 8)
    total = conv(x, pos)
    conv.aggr_module = aggr.MeanAggregation()
    assert_close(conv(x, pos), total / 4)


@pytest.mark.parametrize("name", LAYERS)
def test_message_hooks_fire_on_a_layers_own_graph(name):
    layer, (x, pos, batch), seen = scrambled(LAYERS[name]()), clouds([20, 7], 8), []
    expected = call(layer, x, pos, batch)
    layer.register_message_forward_hook(lambda _, __, out: seen.append(len(out)))
    assert_close(call(layer, x, pos, batch), expected)
    assert seen == [own_graph(layer, pos, batch).size(1)]


@pytest.mark.parametrize("name", LAYERS)
def test_the_mask_of_another_graph_is_ignored(name):
    layer, inputs = scrambled(LAYERS[name]()), clouds([20], 8)
    expected = call(layer, *inputs)
    set_masks(layer, torch.zeros(5).double(), torch.randint(20, (2, 5)), apply_sigmoid=False)
    assert_close(call(layer, *inputs), expected)


def test_too_many_pairs_for_a_message_hook_are_refused():
    conv = nn.DPCTConv(8)
    conv.register_message_forward_hook(lambda *_: None)
    with pytest.raises(ValueError, match="Pass an edge_index"):
        conv(torch.zeros(10_000, 8))
