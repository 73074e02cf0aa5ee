"""Each fused form against the plain expression that it replaces, in values and gradients."""

import pytest
import torch
from torch.testing import assert_close

from dsp_plugins import nn
from dsp_plugins.nn.dense.mlp import FeedForward
from dsp_plugins.nn.dense.norm import BatchNorm
from dsp_plugins.ops import Geometry, Layout
from dsp_plugins.ops.fused.attention import attend
from dsp_plugins.ops.fused.elementwise import dropout, softmax
from dsp_plugins.ops.fused.norm import fused_batch_norm
from dsp_plugins.ops.fused.weight_bank import gather_then_multiply, multiply_then_gather
from tests.helpers import assert_finite_with_gradients, assert_same_function, clouds, scrambled
from tests.nn.cases import LAYERS, call, own_graph
from tests.reference.layers import attention

NO_PARAMETERS = torch.nn.Identity()


def plainly(function):
    """``function`` with a global hook in place, so that every layer takes its plain path."""

    def hooked(*args):
        with torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: None):
            return function(*args)

    return hooked


def assert_fused_equals_plain(module, function, *inputs):
    assert_same_function(module, function, plainly(function), *inputs)


@pytest.mark.parametrize("given_graph", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, given_graph, training):
    layer, (x, pos, batch) = scrambled(LAYERS[name](), training), clouds([30, 3, 0, 1, 20], 8)
    edge_index = own_graph(layer, pos, batch) if given_graph else None
    assert_fused_equals_plain(layer, lambda *args: call(*args, batch, edge_index), x, pos)


@pytest.mark.parametrize(
    "name", [name for name in LAYERS if "block" not in name and name != "dpct"]
)
def test_layers_between_two_point_sets(name, training):
    assert_fused_equals_plain(
        scrambled(LAYERS[name](), training),
        lambda layer, x, pos, batch: layer((x, x[::3]), (pos, pos[::3]), (batch, batch[::3])),
        *clouds([30, 3, 20], 8),
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("given_graph", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_in_inference(name, given_graph, dtype):
    layer, (x, pos, batch) = (
        scrambled(LAYERS[name]()).to(dtype),
        clouds([70, 3, 0, 1, 20], 8, dtype),
    )
    arguments = layer, x, pos, batch, own_graph(layer, pos, batch) if given_graph else None
    tolerance = 1e-9 if dtype == torch.float64 else 2e-4
    with torch.no_grad():
        assert_close(call(*arguments), plainly(call)(*arguments), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("width", [1, 5, 8, 16, 17])
def test_softmax(width):
    logits = 30 * torch.randn(999, width).double()
    if width > 1:
        logits[::7, 0] = -torch.inf
    assert_same_function(NO_PARAMETERS, lambda _, x: softmax(x), lambda _, x: x.softmax(1), logits)
    logits = logits.float()
    logits[5, -1] = torch.nan
    assert_close(softmax(logits), logits.softmax(1), rtol=2e-6, atol=1e-36, equal_nan=True)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.95])
def test_dropout_keeps_the_mean_and_follows_the_seed(rate):
    x = torch.ones(100_001, 4, requires_grad=True)
    out = dropout(x, rate)
    out.sum().backward()
    assert_close((out == 0).float().mean(0), torch.full((4,), rate), rtol=0, atol=0.006)
    assert_close(out.max().item(), 1 / (1 - rate), rtol=1e-3, atol=0)
    assert torch.equal(x.grad, out)
    assert not torch.equal(dropout(x, rate), out)
    torch.manual_seed(0)
    assert torch.equal(dropout(x, rate), out)


@pytest.mark.parametrize("name", LAYERS)
def test_the_plain_path_takes_hard_inputs_too(name):
    layer, (x, pos, batch) = LAYERS[name](), clouds([30, 9], 8, torch.float32)
    assert plainly(call)(layer, x[:0], pos[:0], batch[:0]).shape == (0, 8)
    assert plainly(call)(layer, x[:1], pos[:1]).isfinite().all()
    assert plainly(call)(layer, x, pos.double(), batch).dtype == torch.float32
    with torch.autocast("cpu"):
        out = plainly(call)(layer, x, pos, batch)
    assert_finite_with_gradients(layer, out)


@pytest.mark.parametrize("sizes", [None, (10, 0, 20)])
@pytest.mark.parametrize("channels", [[4], [4, 6], [40, 6, 5]], ids=str)
def test_mlp(channels, sizes, training):
    x = torch.randn(30, channels[0]).double()
    segments = sizes and Layout.of(x, sizes=sizes)
    mlp = scrambled(nn.MLP(channels, bias=True), training)
    assert_fused_equals_plain(mlp, lambda mlp, x: mlp(x, segments), x)


def test_feed_forward(monkeypatch):
    monkeypatch.setattr("dsp_plugins.ops.fused.chunks._VALUES_PER_CHUNK", 100)
    network, x = scrambled(FeedForward(4), training=True), torch.randn(30, 4).double()
    with torch.no_grad():
        assert_close(network(x), torch.nn.Sequential(*network)(x))


def test_mlp_of_interpolated(training):
    skip, pos, batch = clouds([30, 9], 4)
    fine = Geometry.of(pos, batch)
    coarse, _ = fine.sample(5)
    assert_fused_equals_plain(
        scrambled(nn.FeatureUpsample(6, 4, (8, 5)), training),
        lambda layer, x, skip: layer(x, coarse, fine, skip),
        *(torch.randn(10, 6).double(), skip),
    )


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("masked", [False, True])
def test_batch_norm(masked, relu, training):
    real = torch.rand(30) < (0.6 if masked else 1)
    mask = real[:, None] if masked else None
    activation = torch.relu if relu else torch.clone
    assert_same_function(
        scrambled(BatchNorm(4), training),
        lambda norm, x: fused_batch_norm(norm, x, mask, relu=relu)[real],
        lambda norm, x: activation(torch.nn.BatchNorm1d.forward(norm, x[real])),
        torch.randn(30, 4).double(),
    )


def test_weight_banks():
    index = torch.randint(20, (9, 4))
    inputs = [torch.randn(shape).double() for shape in [(20, 5), (3, 5, 6), (9, 4, 3)]]

    def plain(_, x, bank, scores):
        return torch.einsum("qkm,qkc,mcd->qd", scores, x[index], bank)

    def gather_first(_, x, bank, scores):
        return gather_then_multiply(x, bank, index, scores)

    def multiply_first(_, x, bank, scores):
        edges = multiply_then_gather(scores.flatten(0, 1), (x, bank, index.flatten()))
        return edges.unflatten(0, index.shape).sum(1)

    for fused in (gather_first, multiply_first):
        assert_same_function(NO_PARAMETERS, fused, plain, *inputs)


def test_attend():
    sizes, qkv = (5, 5, 1, 9), torch.randn(20, 18).double()
    assert_same_function(
        NO_PARAMETERS,
        lambda _, qkv: attend(*qkv.chunk(3, 1), 2, Layout.of(qkv, sizes=sizes)),
        lambda _, qkv: torch.cat([attention(*cloud.chunk(3, 1), 2) for cloud in qkv.split(sizes)]),
        qkv,
    )
