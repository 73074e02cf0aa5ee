"""Each row of DSPoint's ablation tables, as options of the one block."""

import pytest
import torch

from dsp_plugins.cli.ablation_tables import TABLES, backbones_of
from dsp_plugins.nn import DualScaleBlock, KPConv
from tests.helpers import assert_finite_with_gradients, assert_same_function, clouds, scrambled
from tests.reference.layers import dual_scale_block

VARIANTS = {
    row.name: row.options
    for table, rows in TABLES.items()
    if "DSPointBackbone" in backbones_of(table)
    for row in rows
}
VARIANTS["KPConv"] = {**VARIANTS["KPConv"], "local_options": {"radius": 0.8}}


@pytest.mark.parametrize("name", VARIANTS)
def test_matches_the_reference(name, training):
    block = scrambled(DualScaleBlock(8, resolution=3, **VARIANTS[name]), training)
    inputs = clouds([40, 3, 1, 13], 8)
    assert_same_function(block, lambda block, *inputs: block(*inputs), dual_scale_block, *inputs)


@pytest.mark.parametrize("name", VARIANTS)
def test_every_parameter_trains_under_autocast(name):
    block = DualScaleBlock(8, resolution=3, **VARIANTS[name])
    with torch.autocast("cpu"):
        out = block(*clouds([40, 0, 1], 8, torch.float32))
    assert_finite_with_gradients(block, out)


def test_a_branch_without_a_graph_refuses_one():
    with pytest.raises(ValueError, match="takes no edge_index"):
        DualScaleBlock(8, local_op="mlp")(*clouds([4], 8, torch.float32), torch.tensor([[0], [1]]))


def test_kernel_points_are_spread_on_a_sphere_around_one_at_the_centre():
    points = KPConv(4, 4, radius=1).kernel_points
    assert points.norm(dim=1).tolist() == pytest.approx([0] + [0.66] * 14)
    assert torch.pdist(points).min() > 0.6
