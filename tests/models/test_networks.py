from itertools import combinations

import pytest
import torch
from torch.testing import assert_close

from dsp_plugins import models
from dsp_plugins.nn import DualScaleConv, PAConv, weight_bank_penalty
from tests.helpers import (
    DEGENERATE_CLOUDS,
    assert_finite_with_gradients,
    assert_same_function,
    clouds,
    scrambled,
)
from tests.models.cases import NETWORKS, classifies, part_segmenter, run, scene_segmenter
from tests.reference import networks as plain

HOST = {"weights": (1, 0), "fusion": False}


@pytest.fixture(params=NETWORKS)
def network(request, _seed):
    return NETWORKS[request.param]()


def count_parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("build", "count"),
    [
        (lambda: models.DSPointClassifier(40), 1_115_552),
        (lambda: models.DSPointPartSegmenter(50), 1_139_858),
        (lambda: models.DSPointPartSegmenter(50, **HOST), 1_064_210),
        (lambda: models.DSPointSceneSegmenter(13), 13_138_669),
        (lambda: models.DSPointSceneSegmenter(13, **HOST), 11_786_413),
    ],
)
def test_dspoint_parameter_counts(build, count):
    assert count_parameters(build()) == count


@pytest.mark.parametrize(
    ("build", "count"),
    [
        (lambda: models.DTNetClassifier(40), 11_110_824),
        (lambda: models.DTNetSegmenter(50), 10_809_502),
    ],
)
def test_dtnet_parameter_counts(build, count):
    network = build()
    norms = [part for part in network.modules() if isinstance(part, torch.nn.BatchNorm1d)]
    biases_before_norms = sum(norm.num_features for norm in norms)
    assert count_parameters(network) + biases_before_norms == count


@pytest.mark.parametrize("name", NETWORKS)
def test_matches_the_reference(name, training):
    network = scrambled(NETWORKS[name](), training)
    category = [] if classifies(network) else [torch.tensor([3, 0, 15])]
    reference = getattr(plain, name.partition("-")[0])
    assert_same_function(network, run, reference, *clouds([40, 9, 30], 2), *category)


def test_point_order_and_batch_mates_do_not_matter(network):
    sizes = [1, 3, 50, 20]
    x, pos, batch = clouds(sizes, 2)
    network, alone = scrambled(network), []
    for cloud_x, cloud_pos in zip(x.split(sizes), pos.split(sizes), strict=True):
        order = torch.randperm(len(cloud_x))
        out = run(network, cloud_x[order], cloud_pos[order])
        alone.append(out if classifies(network) else out[order.argsort()])
    assert_close(run(network, x, pos, batch), torch.cat(alone))


def test_an_empty_cloud_among_others(network):
    x, pos, batch = clouds([2, 0, 2], 2)
    out = run(scrambled(network), x, pos, batch)
    assert out.shape == (3 if classifies(network) else 4, 5)
    assert out.isfinite().all()
    assert_close(out[2:], run(network, x[2:], pos[2:]))


def test_no_points(network):
    assert run(network, *clouds([0], 2, torch.float32)).shape == (0, 5)


@pytest.mark.parametrize("name", DEGENERATE_CLOUDS)
def test_trains_on_one_degenerate_cloud(network, name):
    pos = DEGENERATE_CLOUDS[name]()
    assert_finite_with_gradients(network, run(network, torch.randn(len(pos), 2), pos))


def test_float64_positions_in_a_float32_network(network):
    x, pos, batch = clouds([50, 30], 2, torch.float32)
    assert_finite_with_gradients(network, run(network, x, pos.double(), batch))


def test_trains_under_autocast(network):
    with torch.autocast("cpu"):
        out = run(network, *clouds([50, 30], 2, torch.float32))
    assert_finite_with_gradients(network, out)


def test_the_wrong_channel_count_is_named(network):
    with pytest.raises(ValueError, match=r"have 3 channels, xyz included.*in_channels=5"):
        run(network, None, torch.rand(9, 3))


def test_a_head_of_the_wrong_width_names_the_right_list():
    network = NETWORKS["dtnet_classifier"]()
    network.decode_head = models.ShapeClassificationHead((3, 16), 5)
    with pytest.raises(ValueError, match=r"need in_channels=\(5, 12, 16, 16\)"):
        run(network, *clouds([30], 2, torch.float32))


@pytest.mark.parametrize("category", [None, torch.tensor([0, 1]), torch.tensor([16])])
def test_a_missing_or_unknown_category_is_named(category):
    with pytest.raises(ValueError, match="category"):
        part_segmenter()(*clouds([30], 2, torch.float32), category=category)


def test_the_paper_says_which_layers_are_dual_scale():
    part, scene = models.DualScaleDGCNN().convs, models.DualScalePointNet2().stages
    assert [isinstance(layer, DualScaleConv) for layer in part] == [False] * 2 + [True] * 3
    assert [isinstance(stage, DualScaleConv) for stage in scene] == [True] * 4


def test_the_weight_bank_penalty():
    network = scene_segmenter()
    banks = [conv.bank.flatten(1) for conv in network.modules() if isinstance(conv, PAConv)]
    cosines = [torch.cosine_similarity(a, b, 0) for bank in banks for a, b in combinations(bank, 2)]
    assert len(banks) == 5
    assert_close(weight_bank_penalty(network.modules()), torch.stack(cosines).square().sum())
