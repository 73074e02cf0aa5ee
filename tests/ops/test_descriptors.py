"""The shape measures and the heights that the pyramid computes from positions."""

import math

import pytest
import torch
from torch.testing import assert_close

from dsp_plugins.ops import Geometry, grid_subsample, kernels
from dsp_plugins.ops.descriptors import heights_above_lowest, shape_measures
from tests.helpers import DEGENERATE_CLOUDS
from tests.reference import pyramid as reference


@pytest.mark.parametrize("name", DEGENERATE_CLOUDS)
@pytest.mark.parametrize("default", ["numba", "torch"])
def test_shape_measures_follow_from_the_eigenvalues(name, default, monkeypatch):
    monkeypatch.setattr(kernels, "default_for", lambda like: default if like.is_cpu else "torch")
    pos = torch.cat([DEGENERATE_CLOUDS[name](), 2 + torch.rand(40, 3)]).double()
    pos += 1e-9 * torch.rand_like(pos)  # No ties.
    measures = shape_measures(Geometry.of(pos), 9, 0.4, 0.1)
    assert_close(measures, reference.shape_measures(pos, 9, 0.4, 0.1), rtol=1e-5, atol=1e-6)


def test_shape_measures_ignore_turns_about_z_and_shifts():
    pos, cos, sin = torch.rand(100, 3).double(), math.cos(1), math.sin(1)
    moved = pos @ pos.new_tensor([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + 1000
    assert_close(*(shape_measures(Geometry.of(each), 9, 1, 0.1) for each in (pos, moved)))


def test_low_noise_does_not_become_the_bottom():
    ground = torch.rand(25_000, 3) * torch.tensor([50, 50, 0.1])
    strays = torch.rand(1250, 3) * torch.tensor([50, 50, -18]) - torch.tensor([0, 0, 2])
    geometry = Geometry.of(grid_subsample(torch.cat([ground, strays]), (0.8, 0.8, 0.25)).pos)
    shapes = shape_measures(geometry, 9, 6.4, 0.8)
    heights = (2 * heights_above_lowest(geometry, shapes, [0.8, 3.2, 12.5, 50], 1)).sinh()
    errors = heights[geometry.pos[:, 2] >= 0].abs()
    assert ((errors < 0.1).float().mean(0) > 0.98).all()
