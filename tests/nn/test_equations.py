"""Each layer against its plain reference, in float64, in values and gradients."""

import copy

import pytest
import torch
from torch.testing import assert_close

from dsp_plugins import nn
from dsp_plugins.ops import Layout, segment_max, voxel_grid
from tests.helpers import assert_same_function, clouds, scrambled
from tests.reference import layers as plain
from tests.reference.geometry import farthest_points, graph

SIZES = [40, 3, 1, 25]
VARIANTS = ["dspoint", "dgcnn", "pointnet2"]


@pytest.mark.parametrize("sizes", [SIZES, [20, 20]])
@pytest.mark.parametrize("variant", VARIANTS)
def test_paconv(variant, sizes, training):
    assert_same_function(
        scrambled(nn.PAConv(5, 7, variant=variant, k=6), training),
        lambda conv, *inputs: conv(*inputs),
        lambda conv, x, pos, batch: plain.paconv(conv, x, pos, graph(pos, batch, 6)),
        *clouds(sizes, 5),
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_paconv_onto_a_sample(variant):
    x, pos, batch = clouds(SIZES, 5)
    kept = farthest_points(pos, batch, 9)
    edges = graph(pos, batch, 6, query=pos[kept], query_batch=batch[kept])
    assert_same_function(
        scrambled(nn.PAConv(5, 7, variant=variant, k=6)),
        lambda conv, x, pos: conv((x, x[kept]), (pos, pos[kept]), (batch, batch[kept])),
        lambda conv, x, pos: plain.paconv(conv, x, pos, edges, kept),
        *(x, pos),
    )


@pytest.mark.parametrize("trilinear", [False, True])
def test_voxel_attention(trilinear):
    layer = nn.VoxelAttention(5, 6, resolution=3, heads=2, trilinear=trilinear)
    assert_same_function(
        scrambled(layer), lambda m, *inputs: m(*inputs), plain.voxel_attention, *clouds(SIZES, 5)
    )


def test_without_attention_a_point_gets_its_own_cells_token():
    layer = nn.VoxelAttention(4, 4, resolution=4).double()
    for parameter in layer.attention.qkv.parameters():
        torch.nn.init.zeros_(parameter)
    x, pos, _ = clouds([50], 4)
    cell = voxel_grid(pos, 4).coordinates.round()
    mates = (cell[:, None] == cell).all(2).double()
    token = layer.feature_lin(mates @ x / mates.sum(1, keepdim=True)) + layer.cell_lin(cell)
    assert_close(layer(x, pos), token)


@pytest.mark.parametrize(("channels", "feed_forward"), [(8, True), (11, False)])
def test_dual_scale_block(channels, feed_forward, training):
    assert_same_function(
        scrambled(nn.DualScaleBlock(channels, resolution=3, feed_forward=feed_forward), training),
        lambda block, *inputs: block(*inputs),
        plain.dual_scale_block,
        *clouds(SIZES, channels),
    )


@pytest.mark.parametrize("sizes", [SIZES, [9, 9, 9]])
@pytest.mark.parametrize(
    "options",
    [{}, {"point_attention": False}, {"channel_attention": False}, {"channel_reduce": "mean"}],
    ids=str,
)
def test_dpct(options, sizes):
    x, _, batch = clouds(sizes, 12)
    conv = nn.DPCTConv(12, **options).double()
    assert_same_function(conv, lambda conv, *inputs: conv(*inputs), plain.dpct, x, batch)


def test_saturated_channel_attention_is_exact_and_makes_no_subnormals():
    x, _, batch = clouds((2000,), 64)
    conv = nn.DPCTConv(64, point_attention=False).double()
    assert_same_function(conv, lambda conv, *inputs: conv(*inputs), plain.dpct, 5 * x, batch)

    conv.float().zero_grad()
    conv(5 * x.float(), batch).square().mean().backward()
    grad = conv.channel_qkv.weight.grad
    assert grad[grad != 0].abs().min() >= torch.finfo().tiny


def test_dpct_has_six_square_matrices():
    assert sum(p.numel() for p in nn.DPCTConv(20).parameters()) == 6 * 20 * 20


@pytest.mark.parametrize("channels", [0, 4])
def test_downsampling(channels, training):
    layer = nn.FeatureDownsample(
        channels, num_samples=10, radii=(0.5, 1.2), ks=(12, 7), channels=((6, 5), (4, 8, 9))
    )
    assert_same_function(
        scrambled(layer, training),
        lambda layer, *inputs: layer(*inputs)[0],
        lambda layer, *inputs: plain.downsample(layer, *inputs)[0],
        *clouds(SIZES, channels),
    )


@pytest.mark.parametrize("momentum", [0.1, None])
def test_every_route_keeps_the_running_statistics_of_torchs_batch_norm(momentum):
    layer = nn.LinearNormReLU(4, 6).double()
    layer.norm.momentum = momentum
    pooling, norm = nn.MLP([4, 6]), torch.nn.BatchNorm1d(6, momentum=momentum).double()
    pooling.layers[0] = copy.deepcopy(layer)
    layout = Layout.of(torch.empty(30), sizes=(10, 20))
    for x in torch.randn(3, 30, 4).double():
        expected = norm(layer.lin(x)).relu()
        assert_close(layer(x), expected)
        assert_close(pooling(x, layout), segment_max(expected, layout))
    assert_close(layer.norm.state_dict(), norm.state_dict())
    assert_close(pooling.layers[0].norm.state_dict(), norm.state_dict())
