"""The light local operator, and the metric form of the global branch."""

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import SAGEConv

from dsp_plugins import nn
from dsp_plugins.ops import knn
from tests.helpers import assert_finite_with_gradients, assert_same_function, clouds, scrambled
from tests.reference import pyramid as reference

LAYERS = {
    reference.light_edge_conv: lambda: nn.LightEdgeConv(5, 20, k=6, radius=0.5, cell_size=0.3),
    reference.metric_attention: lambda: nn.MetricAttention(
        5, 20, cell_size=(0.6, 0.6, 0.4), reach=0.9, num_tokens=12, heads=3
    ),
}


@pytest.mark.parametrize("observed", [False, True], ids=["fused", "plain"])
@pytest.mark.parametrize("equation", LAYERS)
def test_layers_follow_their_equations(equation, observed, training):
    layer, (x, pos, _) = scrambled(LAYERS[equation](), training), clouds([70], 5)
    if observed:
        layer.register_forward_hook(lambda *_: None)
    assert_same_function(layer, lambda own, x: own(x, pos), lambda own, x: equation(own, x, pos), x)
    with torch.no_grad():
        assert_close(layer(x, pos), equation(layer, x, pos))


@pytest.mark.parametrize("identity_start", [False, True])
def test_the_metric_form_starts_as_its_host_and_can_learn(identity_start):
    host, (x, pos, _) = SAGEConv(5, 6), clouds([70], 5, torch.float32)
    layer = nn.DualScaleConv(host, 5, 6, global_op="metric", identity_start=identity_start)
    for _ in range(2):
        assert torch.equal(layer(x, pos), host(x, knn(pos, 8).edge_index()))
        assert_finite_with_gradients(layer, layer(x, pos))
        assert layer.attention.norm.weight.grad.all()
        layer.reset_parameters()


@pytest.mark.parametrize("channels", [8, 0])
def test_the_metric_form_uses_no_absolute_coordinates(channels):
    if channels:
        layer = nn.DualScaleBlock(8, local_op="light_edge", global_op="metric")
    else:
        layer = nn.DualScaleConv(nn.SetConv(0, (8,)), 0, 8, global_op="metric")
    layer, (x, pos, _) = scrambled(layer), clouds([70], channels)
    assert_close(layer(x, pos + 700), layer(x, pos))


def test_tokens_beyond_the_reach_have_no_effect():
    layer, (x, pos, _) = scrambled(nn.MetricAttention(5, 6, reach=2)), clouds([60], 5)
    pos[30:, 0] += 4.1
    assert_close(layer(x, pos)[:30], layer(x[:30], pos[:30]))


def test_targets_read_their_own_cloud_even_if_it_is_empty():
    layer, (x, pos, _) = scrambled(nn.MetricAttention(5, 6)), clouds([40], 5)
    out = layer(x, (pos, pos[:9] + 0.01), sizes=([40, 0], [5, 4]))
    assert_close(out[:5], layer(x, (pos, pos[:5] + 0.01)))
    assert_close(out[5:], layer(x[:0], (pos[:0], pos[5:9])))


@pytest.mark.current_torch
def test_the_metric_form_runs_under_torch_compile():
    layer, (x, pos, batch) = scrambled(nn.MetricAttention(5, 6)), clouds([30, 20], 5)
    assert_same_function(
        layer,
        lambda own, x: torch.compile(own, backend="aot_eager")(x, pos, batch),
        lambda own, x: own(x, pos, batch),
        x,
    )
