import pytest
import torch
from torch.testing import assert_close

from dsp_plugins.ops import Layout
from dsp_plugins.ops.density import gaussian_density

CLOUDS = {
    "dense": lambda: torch.rand(3000, 3) * 2 - 1,
    "sparse": lambda: torch.rand(3000, 3) * 100,
    "floor": lambda: torch.rand(3000, 3) * torch.tensor([5, 5, 0]) + 1000,
    "clusters": lambda: torch.randn(3000, 3) * torch.rand(3000, 1) ** 4 * 9,
    "copies": lambda: torch.ones(3000, 3),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_large_clouds_match_the_sum_over_all_pairs(name):
    pos, sizes = torch.cat([CLOUDS[name](), torch.rand(50, 3)]), (3000, 0, 50)
    expected = [
        (-torch.cdist(cloud, cloud).square() / (2 * 0.1**2)).exp().sum(1)
        for cloud in pos.double().split(sizes)
    ]
    density = gaussian_density(pos, Layout.of(pos, sizes=sizes), 0.1)
    assert_close(density.double(), torch.cat(expected), rtol=2e-5, atol=0)
