"""Layers that can join a trained model without changing its results."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

from dsp_plugins import models, nn
from tests.helpers import clouds
from tests.models.cases import NETWORKS, run
from tests.nn.cases import call

LAYERS = {
    "block": lambda **start: nn.DualScaleBlock(16, resolution=3, **start),
    "block-extras": lambda **start: nn.DualScaleBlock(
        16, local_op="pointconv", global_op="point", feed_forward=False, **start
    ),
    "plug-in": lambda **start: nn.DualScaleConv(nn.PAConv(16, 8), 16, 8, resolution=3, **start),
    "plug-in-points": lambda **start: nn.DualScaleConv(
        nn.PAConv(16, 8), 16, 8, global_op="point", **start
    ),
    "dpct": lambda **start: nn.DPCTConv(16, **start),
}


@pytest.mark.parametrize("name", LAYERS)
def test_nothing_changes_at_first_or_after_a_reset(name, training):
    layer = LAYERS[name](identity_start=True).train(training)
    x, pos, batch = clouds([30, 1, 20], 16, torch.float32)
    for _ in range(2):
        expected = layer.conv(x, pos, batch) if isinstance(layer, nn.DualScaleConv) else x
        assert torch.equal(call(layer, x, pos, batch), expected)
        for parameter in layer.parameters():
            torch.nn.init.normal_(parameter)
        layer.reset_parameters()


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.Adam])
@pytest.mark.parametrize("name", LAYERS)
def test_every_parameter_learns_within_three_steps(name, optimizer):
    layer, inputs = LAYERS[name](identity_start=True).double(), clouds([30, 20], 16)
    before, optimizer = copy.deepcopy(layer), optimizer(layer.parameters(), lr=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        out = call(layer, *inputs)
        (out - torch.randn_like(out)).square().sum(1).mean().backward()
        optimizer.step()
    # A bias just before a batch norm or a softmax has no effect, with or without identity_start.
    for key, value in layer.named_parameters():
        assert key.endswith("bias") or not torch.equal(value, before.get_parameter(key)), key


@pytest.mark.parametrize("name", ["block", "dpct"])
def test_weights_from_without_identity_start_keep_their_results(name):
    trained, layer = LAYERS[name]().eval(), LAYERS[name](identity_start=True).eval()
    layer.load_state_dict(trained.state_dict())
    inputs = clouds([30], 16, torch.float32)
    assert_close(call(layer, *inputs), call(trained, *inputs))


@pytest.mark.parametrize("neck", [models.DualScaleNeck, models.DPCTNeck])
def test_a_neck_leaves_a_trained_network_as_it_was(neck):
    network, inputs = NETWORKS["dspoint_scene_segmenter"]().eval(), clouds([40], 2, torch.float32)
    expected, weights = run(network, *inputs), network.state_dict()
    network.neck = neck(network.backbone.level_channels)
    missing, unexpected = network.load_state_dict(weights, strict=False)
    assert not unexpected
    assert all(key.startswith("neck.") for key in missing)
    assert torch.equal(run(network, *inputs), expected)
    assert network.neck.config["identity_start"] is True


def test_a_host_with_a_part_named_conv_loads_from_before_and_after_wrapping():
    class Host(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.gate = pyg.GCNConv(4, 4), torch.nn.Linear(4, 4)

    saved, layer = Host(), nn.DualScaleConv(Host(), 4, 4, identity_start=True)
    missing, unexpected = layer.load_state_dict(saved.state_dict(), strict=False)
    assert missing == [key for key in layer.state_dict() if not key.startswith("conv.")]
    assert not unexpected
    assert_close(layer.conv.state_dict(), saved.state_dict())

    other = nn.DualScaleConv(Host(), 4, 4, identity_start=True)
    other.load_state_dict(layer.state_dict())
    assert_close(other.state_dict(), layer.state_dict())
