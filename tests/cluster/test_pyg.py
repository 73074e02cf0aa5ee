"""dsp_plugins.pyg against PyG on torch-cluster."""

import pytest
import torch
import torch_geometric.nn as geometric
from torch.testing import assert_close

from benchmarks.pyg import NETWORKS, networks_on
from dsp_plugins import pyg
from tests.helpers import batch_of, clouds
from tests.pyg.test_layers import assert_same_as_pygs, assert_same_results
from tests.pyg.test_operators import two_batches


def assert_same_result(name, *arguments):
    ours, theirs = (getattr(lib, name)(*arguments) for lib in (pyg, geometric))
    if name.startswith("radius"):  # torch-cluster lists a ball in the order of its tree.
        ours, theirs = ours.unique(dim=1), theirs.unique(dim=1)
    assert_close(ours, theirs)


@pytest.mark.parametrize("seed", range(12))
def test_searches(seed):
    x, y, batch_x, batch_y = two_batches(seed)
    x, y = x.squeeze(1), y.squeeze(1)
    assert_same_result("knn", x, y, 7, batch_x, batch_y)
    assert_same_result("radius", x, y, 1.3, batch_x, batch_y, 200)
    loop, flow = seed % 2 == 0, ["source_to_target", "target_to_source"][seed // 2 % 2]
    assert_same_result("knn_graph", x, 7, batch_x, loop, flow)
    assert_same_result("radius_graph", x, 1.3, batch_x, loop, 200, flow)


@pytest.mark.parametrize("r", [0.1, 0.2, 0.3, 0.5, 0.7])
def test_points_on_a_balls_boundary(r):
    grid = torch.cartesian_prod(*[0.1 * torch.arange(9.0)] * 2)
    assert_same_result("radius", grid, grid, r, None, None, 100)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("ratio", [0.01, 0.1, 0.3, 1 / 3, 0.7, 1.0])
@pytest.mark.parametrize("shape", [(), (2,), (3,), (4, 5)], ids=str)
def test_fps(shape, ratio, dtype):
    batch = batch_of([1, 10, 30, 90, 100])
    assert_same_result("fps", torch.randn(len(batch), *shape, dtype=dtype), batch, ratio, False)


def test_fps_on_duplicates_and_with_a_ratio_for_each_cloud():
    pos, batch = torch.randint(3, (80, 3)).float(), batch_of([50, 30])
    assert_same_result("fps", pos, batch, torch.tensor([0.9, 0.2]), False)


@pytest.mark.parametrize("k", [1, 3])
def test_knn_interpolate(k):
    (x, pos, batch), (_, fine, fine_batch) = clouds([20, 2], 5), clouds([30, 9])
    assert_same_result(
        "knn_interpolate", x, pos, torch.cat([pos[:1], fine[1:]]), batch, fine_batch, k
    )


def test_dynamic_edge_conv_between_two_sets_of_points():
    (x, _, batch), batch_y = clouds([40, 9], 64), batch_of([6, 4])
    assert_same_as_pygs(
        lambda lib: lib.DynamicEdgeConv(lib.MLP([128, 16, 8]), 5),
        lambda conv, x: conv((x, x[:10].sin()), (batch, batch_y)),
        x,
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_a_script_gives_the_same_results_after_changing_its_import(name):
    libraries = ("torch_geometric.nn", "dsp_plugins.pyg")
    theirs, ours = (networks_on(library)[name](5).double().eval() for library in libraries)
    ours.load_state_dict(theirs.state_dict())
    _, pos, batch = clouds([60, 45])  # No ball can overflow.
    assert_same_results((theirs, ours), lambda network, x: network(x, batch), pos / 3)
