"""Every layer behaves as PyG's own do."""

import copy
import pickle

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.loader import DataLoader
from torch_geometric.nn import Sequential

from dsp_plugins.nn import DPCTConv
from tests.helpers import assert_same_function, clouds, scrambled
from tests.models.cases import NETWORKS, run
from tests.nn.cases import LAYERS, call, own_graph


def test_in_a_sequential_on_a_loaders_batch(layer):
    x, pos, batch = clouds([20, 7], 8, torch.float32)
    (data,) = DataLoader([Data(x=x[:20], pos=pos[:20]), Data(x=x[20:], pos=pos[20:])], 2)
    takes = "x, batch" if isinstance(layer, DPCTConv) else "x, pos, batch"
    model = Sequential("x, pos, batch", [(layer, f"{takes} -> x"), torch.nn.Tanh()])
    assert_close(model(data.x, data.pos, data.batch), call(layer, x, pos, batch).tanh())


def test_reset_parameters_reaches_everything(layer):
    for value in layer.state_dict().values():
        value.fill_(77)
    layer.reset_parameters()
    stale = [name for name, value in layer.state_dict().items() if (value == 77).any()]
    assert stale in ([], ["kernel_points"])


def test_repr_is_one_short_line(layer):
    assert repr(layer).startswith(type(layer).__name__ + "(")
    assert "8" in repr(layer)
    assert len(repr(layer)) < 80


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_copies_work_on_both_paths(layer, clone):
    x, pos, batch = clouds([20], 8, torch.float32)
    for edge_index in (None, own_graph(layer, pos, batch)):
        expected = call(layer.eval(), x, pos, batch, edge_index)
        assert torch.equal(call(clone(layer), x, pos, batch, edge_index), expected)


def test_message_hooks_see_and_change_each_edge(layer):
    x, pos, batch = clouds([20], 8, torch.float32)
    edge_index, seen = own_graph(layer, pos, batch), []
    before = call(layer.eval(), x, pos, batch, edge_index)
    handle = layer.register_message_forward_hook(
        lambda _, __, out: (seen.append(len(out)), 2 * out)[1]
    )
    assert not torch.allclose(call(layer, x, pos, batch, edge_index), before)
    handle.remove()
    assert torch.equal(call(layer, x, pos, batch, edge_index), before)
    assert seen == [edge_index.size(1)]


def test_an_edge_mask_of_zeros_equals_no_edges(layer):
    x, pos, batch = clouds([20], 8)
    edge_index = own_graph(layer, pos, batch)
    expected = call(scrambled(layer), x, pos, batch, edge_index[:, :0])
    set_masks(layer, torch.zeros(edge_index.size(1)).double(), edge_index, apply_sigmoid=False)
    assert_close(call(layer, x, pos, batch, edge_index), expected)


def test_an_explainer_learns_an_edge_mask(layer):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = layer

        def forward(self, x, edge_index, pos):
            return call(self.layer, x, pos, None, edge_index)

    x, pos, batch = clouds([20], 8, torch.float32)
    task = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(Model(), GNNExplainer(epochs=2), "model", task, edge_mask_type="object")
    edge_index = own_graph(layer, pos, batch)
    mask = explainer(x, edge_index, pos=pos, index=3).edge_mask
    assert mask[edge_index[1] == 3].any()
    mixes_points = getattr(layer, "exchange", None) is not None
    assert mask[edge_index[1] != 3].any() == mixes_points


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")


@pytest.mark.current_torch
@pytest.mark.parametrize("path", ["fused", "edge_index"])
# The number of tokens in the metric form depends on the positions, which breaks the graph.
@pytest.mark.parametrize("layer", sorted(set(LAYERS) - {"block-metric"}), indirect=True)
def test_compiles_as_one_graph_when_sizes_are_given(layer, path):
    sizes = (20, 17)
    x, pos, batch = clouds(sizes, 8)
    edge_index = own_graph(layer, pos, batch) if path == "edge_index" else None

    def eager(layer, x):
        return call(layer, x, pos, None, edge_index, sizes=sizes)

    assert_same_function(scrambled(layer, training=True), compiled(eager), eager, x)


@pytest.mark.current_torch
@pytest.mark.parametrize("name", ["dspoint_scene_segmenter", "dtnet_segmenter"])
def test_whole_networks_compile(name):
    network, (x, pos, _) = scrambled(NETWORKS[name]()), clouds([30, 30], 2)
    with torch.no_grad():
        assert_close(
            compiled(run)(network, x, pos, sizes=(30, 30)), run(network, x, pos, sizes=(30, 30))
        )
