"""What holds for every layer, on ordinary and on hard inputs."""

import math

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import MessagePassing

from dsp_plugins import nn
from tests.helpers import (
    DEGENERATE_CLOUDS,
    assert_finite_with_gradients,
    assert_same_function,
    clouds,
    scrambled,
)
from tests.nn.cases import call, own_graph

HALF_TYPES = [torch.bfloat16] + [torch.float16] * (torch.__version__ >= "2.3")  # On a CPU.


def test_the_fused_path_equals_the_edge_index_path(layer, training):
    x, pos, batch = clouds([30, 3, 1, 20], 8)
    edge_index = own_graph(layer, pos, batch)
    edge_index = edge_index[:, torch.randperm(edge_index.size(1))]
    assert isinstance(layer, MessagePassing)
    assert_same_function(
        scrambled(layer, training), call, lambda *args: call(*args, edge_index), x, pos, batch
    )


def test_working_in_chunks_changes_nothing(layer, training, monkeypatch):
    monkeypatch.setattr("dsp_plugins.ops.fused.chunks._VALUES_PER_CHUNK", 300)
    layer, inputs = scrambled(layer, training), clouds([30, 3, 20], 8)
    expected = call(layer, *inputs)
    with torch.no_grad():
        assert_close(call(layer, *inputs), expected)


def test_point_order_does_not_matter(layer):
    x, pos, _ = clouds([60], 8)
    layer, order = scrambled(layer), torch.randperm(60)
    assert_close(call(layer, x[order], pos[order]), call(layer, x, pos)[order])


@pytest.mark.parametrize("sizes", [[1, 3, 50], [2, 0, 2], [5] * 33])
def test_batch_mates_do_not_matter(layer, sizes):
    x, pos, batch = clouds(sizes, 8)
    layer = scrambled(layer)
    alone = [call(layer, *cloud) for cloud in zip(x.split(sizes), pos.split(sizes), strict=True)]
    assert_close(call(layer, x, pos, batch), torch.cat(alone))
    assert_close(call(layer, x, pos, sizes=sizes), torch.cat(alone))


@pytest.mark.parametrize("name", DEGENERATE_CLOUDS)
def test_degenerate_clouds(layer, name):
    pos = DEGENERATE_CLOUDS[name]().requires_grad_()
    assert_finite_with_gradients(layer, call(layer, torch.randn(len(pos), 8), pos))
    assert pos.grad is None or pos.grad.isfinite().all()


def test_one_point_in_training(layer):
    assert_finite_with_gradients(layer, call(layer, *clouds([1], 8, torch.float32)))


def test_no_points(layer, training):
    x, pos, batch = clouds([0], 8, torch.float32)
    assert call(layer.train(training), x, pos, batch).shape == (0, 8)
    assert call(layer, x, pos).shape == (0, 8)


def test_nodes_with_no_incoming_edge(layer):
    x, pos, batch = clouds([10], 8, torch.float32)
    assert_finite_with_gradients(layer, call(layer, x, pos, batch, torch.tensor([[0, 1], [2, 2]])))
    assert call(layer, x, pos, batch, torch.zeros(2, 0, dtype=torch.long)).isfinite().all()


def test_an_empty_ball_gives_zeros():
    conv, (x, pos, _) = nn.SetConv(8, (4, 4), radius=0.5), clouds([30], 8, torch.float32)
    out = conv((x, None), (pos, torch.cat([pos[:5], pos[:1] + 100])))
    assert_finite_with_gradients(conv, out)
    assert not out[5].any()


def test_float64_positions_in_a_float32_layer(layer, training):
    x, pos, batch = clouds([30, 9], 8, torch.float32)
    out = call(layer.train(training), x, pos.double(), batch)
    assert_close(out, call(layer, x, pos, batch), rtol=1e-3, atol=1e-3)


def test_views_that_are_not_contiguous(layer):
    table, layer = torch.randn(11, 80).double().T[::2], scrambled(layer)
    x, pos = table[:, 3:], table[:, :3]
    assert_close(call(layer, x, pos), call(layer, x.contiguous(), pos.contiguous()))


@pytest.mark.parametrize("dtype", HALF_TYPES, ids=str)
def test_autocast_survives_large_features(layer, dtype):
    x, pos, _ = clouds([4096], 8, torch.float32)
    with torch.autocast("cpu", dtype):
        out = call(layer, x + 100, pos)
    assert out.isfinite().all()


@pytest.mark.parametrize("dtype", HALF_TYPES, ids=str)
def test_autocast_stays_close_to_float32(layer, dtype):
    x, pos, batch = clouds([200, 100], 8, torch.float32)
    for edge_index in (None, own_graph(layer, pos, batch)):
        expected = call(layer, x, pos, batch, edge_index)
        with torch.autocast("cpu", dtype):
            out = call(layer, x, pos, batch, edge_index)
        assert (out - expected).norm() < 0.04 * expected.norm()
        assert_finite_with_gradients(layer, out)


def test_bad_input_is_named(layer):
    x, pos, _ = clouds([4], 8, torch.float32)
    with pytest.raises(ValueError, match="batch must be sorted"):
        call(layer, x, pos, torch.tensor([0, 1, 0, 1]))
    with pytest.raises(ValueError, match=r"shape \(points, 8\), but got shape \(4, 5\)"):
        call(layer, x[:, :5], pos)
    if not isinstance(layer, nn.DPCTConv):
        with pytest.raises(ValueError, match="NaN or infinite"):
            call(layer, x, pos * math.inf)
        with pytest.raises(ValueError, match="3 rows but pos has 4"):
            call(layer, x[:3], pos)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.DPCTConv(10), "heads=4 must divide the 10"),
        (lambda: nn.DPCTConv(8, point_attention=False, channel_attention=False), "both"),
        (lambda: nn.DualScaleBlock(3), "at least 4"),
        (lambda: nn.PAConv(4, 4, variant="other"), "variant must be one of 'dspoint'"),
    ],
)
def test_bad_options_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
