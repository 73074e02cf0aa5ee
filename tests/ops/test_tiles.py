"""Searches in tiles, which keep the pyramid linear in time on a GPU."""

import pytest
import torch

from dsp_plugins.models import DualScalePyramid
from dsp_plugins.ops import ball_query, kernels
from dsp_plugins.ops.kernels import portable, tiles


@pytest.mark.parametrize("name", ["torch", pytest.param("triton", marks=pytest.mark.current_torch)])
@pytest.mark.parametrize("kind", ["random", "ties", "outlier", "far apart"])
def test_tiles_change_no_result(name, kind, monkeypatch):
    pos, query = (torch.rand(count, 3) * torch.tensor([9, 5, 1]) - 4 for count in (150, 60))
    if kind == "ties":  # Many points are exactly on the ball's boundary.
        pos, query = pos.round(), query.round()
    pos[0, 0] += 1e7 * (kind == "outlier")
    query += 100 * (kind == "far apart")
    options = {"sizes": [100, 0, 50], "query": query, "query_sizes": [30, 5, 25]}
    expected = ball_query(pos, 1.0, 6, **options, backend="torch")
    monkeypatch.setattr(tiles, "_MOST_PAIRS", 0)
    found = ball_query(pos, 1.0, 6, **options, backend=name)
    assert torch.equal(found.index, expected.index)
    assert torch.equal(found.mask, expected.mask)


def test_the_pyramid_compares_about_as_many_pairs_for_each_point_of_a_larger_scene(monkeypatch):
    pairs, smallest = [], portable._smallest
    monkeypatch.setattr(kernels, "default_for", lambda like: "torch")
    monkeypatch.setattr(tiles, "_MOST_PAIRS", 0)
    monkeypatch.setattr(
        portable, "_smallest", lambda d, k: pairs.append(d.numel()) or smallest(d, k)
    )
    backbone = DualScalePyramid(cell_size=1, scales=(1, 2), channels=(8, 8), token_scale=2).eval()
    totals = []
    for length in (50, 400):
        with torch.no_grad():
            backbone(None, torch.rand(10 * length, 3) * torch.tensor([length, 8, 0]))
        totals.append(sum(pairs))
        pairs.clear()
    assert totals[1] < 12 * totals[0]  # Comparing all pairs would take 64 times as many.
