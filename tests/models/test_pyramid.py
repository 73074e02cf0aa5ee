"""DualScalePyramid: its function, what streaming relies on, and hard inputs."""

import pytest
import torch
from torch.testing import assert_close

from dsp_plugins.errors import InputError
from dsp_plugins.models import DualScalePyramid
from dsp_plugins.ops import grid_subsample, kernels
from tests.helpers import (
    DEGENERATE_CLOUDS,
    assert_finite_with_gradients,
    assert_same_function,
    clouds,
    scrambled,
)
from tests.reference import pyramid as reference

AERIAL = {
    "cell_size": 0.8,
    "vertical_ratio": 1 / 3,
    "scales": (1, 2.5, 6, 15),
    "channels": (32, 48, 64, 96),
    "height_scales": (1, 4, 15, 60),
}


def small(**options):
    sizes = {"cell_size": 0.25, "scales": (1, 2, 3.5), "height_scales": (2, 8), "token_scale": 3}
    return DualScalePyramid(5, **{"channels": (8, 20, 12), "vertical_ratio": 0.7} | sizes | options)


def features(backbone, *inputs, **options):
    return backbone(*inputs, **options)[1].x


@pytest.mark.parametrize("default", ["numba", "torch"])
def test_it_follows_the_equations(training, default, monkeypatch):
    monkeypatch.setattr(kernels, "default_for", lambda like: default if like.is_cpu else "torch")
    backbone, (x, pos, _) = scrambled(small(), training), clouds([120], 2)
    pos[:80, 2] *= 0.05  # A floor, with strays above and below.
    assert_same_function(
        backbone,
        lambda own, x: features(own, x, pos),
        lambda own, x: reference.pyramid(own, x, pos),
        x,
    )
    with torch.no_grad():
        assert_close(features(backbone, x, pos), reference.pyramid(backbone, x, pos))


def test_every_hook_runs_in_inference():
    backbone, (x, pos, _), called = scrambled(small()), clouds([100], 2), set()
    layers = {part for part in backbone.modules() if hasattr(part, "weight")}
    with torch.no_grad():
        expected = features(backbone, x, pos)
        for layer in layers:
            with layer.register_forward_hook(lambda part, *_: called.add(part)):
                assert_close(features(backbone, x, pos), expected)
    assert called == layers


@pytest.mark.parametrize("sizes", [[1, 3, 50], [2, 0, 2], [5] * 33])
@torch.no_grad()
def test_batch_mates_do_not_matter(sizes):
    backbone, (x, pos, batch) = scrambled(small()), clouds(sizes, 2)
    alone = [features(backbone, *own) for own in zip(x.split(sizes), pos.split(sizes), strict=True)]
    assert_close(features(backbone, x, pos, batch), torch.cat(alone))


@torch.no_grad()
def test_order_subsampling_and_shifts_by_the_period_do_not_matter():
    backbone, (x, pos, _) = scrambled(small()), clouds([500], 2)
    expected, order = features(backbone, x, pos), torch.randperm(500)
    assert_close(features(backbone, x[order], pos[order]), expected[order])
    cells = grid_subsample(pos, backbone.finest_cell)
    assert_close(features(backbone, cells.mean(x), cells.pos)[cells.inverse], expected)
    far = pos + backbone.period * pos.new_tensor([60_000, 480_000, -3])
    assert_close(features(backbone.float(), x.float(), far), expected.float(), rtol=0, atol=1e-3)


@pytest.mark.parametrize(("options", "period", "reach"), [({}, 10, 6.4), (AERIAL, 100, 40)])
@torch.no_grad()
def test_a_margin_of_the_reach_is_enough(options, period, reach):
    backbone = scrambled(DualScalePyramid(**options))
    assert (backbone.period, backbone.reach) == (period, reach)
    pos = torch.rand(20_000, 3).double() * torch.tensor([2, 0.3, 0.02]) * period
    piece = pos[:, 0] < period + reach
    inside = features(backbone, None, pos[piece])[pos[piece, 0] < period]
    whole = features(backbone, None, pos)[pos[:, 0] < period]
    assert (inside - whole).norm() < 1e-3 * whole.norm()


@pytest.mark.parametrize("name", [*DEGENERATE_CLOUDS, "point", "stray"])
def test_hard_clouds_stay_finite(name, training):
    others = {
        "point": lambda: torch.ones(1, 3),
        "stray": lambda: torch.cat([torch.rand(50, 3), torch.full((1, 3), -6e6)]),
    }
    backbone, pos = small().train(training), (DEGENERATE_CLOUDS | others)[name]()
    out = features(backbone, torch.randn(len(pos), 2), pos)
    assert_finite_with_gradients(backbone, out)
    assert out.abs().max() < 100


@pytest.mark.parametrize("options", [{}, {"global_branch": False}])
def test_no_points(training, options):
    with torch.set_grad_enabled(training):
        out = features(small(**options).train(training), *clouds([0], 2, torch.float32))
    assert out.shape == (0, 8)


def test_autocast_keeps_positions_precise():
    backbone, (x, pos, _) = scrambled(small()).float(), clouds([500], 2, torch.float32)
    expected = features(backbone, x, pos + 1000)
    with torch.autocast(pos.device.type, torch.bfloat16):
        out = features(backbone, x, pos + 1000)
    assert (out - expected).norm() < 0.02 * expected.norm()
    assert_finite_with_gradients(backbone, out)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell_size": 0}, "cell_size must be a finite number above 0"),
        ({"scales": (1, 4, 2)}, "scales must increase"),
        ({"scales": (1, 2)}, "scales has 2, channels has 3"),
        ({"height_scales": 4}, "height_scales must be a list"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        small(**options)


def test_export_is_refused(monkeypatch):
    monkeypatch.setattr(torch.onnx, "is_in_onnx_export", lambda: True)
    with pytest.raises(InputError, match="cannot be exported to ONNX"):
        small()(*clouds([9], 2, torch.float32))


def test_smoothing_averages_the_nearest_cells_and_only_in_evaluation():
    pos = grid_subsample(torch.rand(300, 3), DualScalePyramid().finest_cell).pos
    plain, smooth = DualScalePyramid(), DualScalePyramid(smoothing_k=3)
    smooth.load_state_dict(plain.state_dict())
    torch.testing.assert_close(smooth(None, pos)[-1].x, plain(None, pos)[-1].x)
    nearest = torch.cdist(pos.double(), pos.double()).topk(3, largest=False).indices
    expected = plain.eval()(None, pos)[-1].x[nearest].mean(1)
    torch.testing.assert_close(smooth.eval()(None, pos)[-1].x, expected)
