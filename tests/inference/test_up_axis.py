from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins import load_network, load_predictor, models
from dsp_plugins.checkpoint import Checkpoint, read_contents
from dsp_plugins.data import EitherWayUp, GeneratedShapes, hold_out, transforms
from dsp_plugins.data.datasets.either_way_up import with_y_up_classes
from dsp_plugins.errors import InputError
from dsp_plugins.inference.up_axis import scores_either_way_up
from tests.helpers import scrambled
from tests.models.cases import GRIDS

XYZ = np.random.default_rng(0).random((100, 3)) * [1, 2, 3]


@pytest.fixture
def with_finder(checkpoints):
    torch.manual_seed(0)
    classifier = Checkpoint.load(checkpoints["shape"])
    network = scrambled(models.DSPointClassifier(10, channels=(8, 8), **GRIDS)).float()
    finder = Checkpoint.of(network, with_y_up_classes(classifier.class_names))
    return replace(classifier, up_finder=finder)


def test_each_shape_comes_upright_and_with_y_up_under_another_class():
    shapes = GeneratedShapes()
    both = EitherWayUp(shapes)
    assert len(both) == 2 * len(shapes)
    shape, upright, turned = shapes[3], both[6], both[7]
    assert torch.equal(upright.pos, shape.pos)
    assert upright.label == shape.label
    x, y, z = shape.pos.T
    assert torch.equal(turned.pos, torch.stack([x, z, -y], 1))
    assert both.classes[turned.label] == f"{shapes.classes[shape.label]} with y up"


def test_a_held_out_shape_is_held_out_both_ways_up_and_not_augmented():
    both = EitherWayUp(GeneratedShapes(pipeline=[transforms.ShiftPoints(0.1)]))
    held, expected = hold_out(both, "val"), hold_out(GeneratedShapes(), "val")
    assert len(held) == 2 * len(expected) == len(both) - len(hold_out(both, "train"))
    for number in range(len(expected)):
        assert torch.equal(held[2 * number].pos, expected[number].pos)
        assert torch.equal(held[2 * number + 1].pos[:, 1], expected[number].pos[:, 2])


def test_the_axis_on_whose_class_both_networks_agree_wins():
    classifier = {"z": torch.tensor([0.1, 0.9]), "y": torch.tensor([0.2, 0.8])}
    scores = scores_either_way_up(torch.tensor([0.55, 0.0, 0.09, 0.36]), classifier.__getitem__)
    assert_allclose(scores, np.array([0.2 * 0.3, 0.8 * 0.6]) / 0.54, rtol=1e-6)


def test_a_shape_in_doubt_keeps_z_up():
    classifier = {"z": torch.tensor([0.9, 0.1]), "y": torch.tensor([0.1, 0.9])}
    scores = scores_either_way_up(torch.tensor([0.2, 0.2, 0.3, 0.3]), classifier.__getitem__)
    assert_allclose(scores, classifier["z"], rtol=1e-6)


def test_an_axis_that_the_finder_rules_out_is_not_tried():
    only_y = {"y": torch.tensor([0.5, 0.5])}
    scores = scores_either_way_up(torch.tensor([0.01, 0.01, 0.882, 0.098]), only_y.__getitem__)
    assert_allclose(scores, [0.75, 0.25], rtol=1e-6)


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
def test_a_finder_is_stored_beside_the_network_and_not_in_it(with_finder, tmp_path, suffix):
    with_finder.halved().save(path := tmp_path / f"both{suffix}")
    loaded = Checkpoint.load(path)
    torch.testing.assert_close(
        dict(loaded.up_finder.state_dict), dict(with_finder.up_finder.halved().state_dict)
    )
    assert read_contents(path)["state_dict"].keys() == load_network(path).state_dict().keys()


def test_a_stated_axis_leaves_the_finder_out(with_finder, checkpoints, tmp_path):
    with_finder.save(path := tmp_path / "both.pth")
    both, alone = load_predictor(path), load_predictor(checkpoints["shape"])
    for up in ("z", "y", "-x"):
        assert_array_equal(both(XYZ, up=up).scores, alone(XYZ, up=up).scores)
    assert not np.allclose(both(XYZ).scores, alone(XYZ).scores)


def test_classes_may_be_renamed_but_must_be_as_many_as_the_finder_knows(with_finder):
    replace(with_finder, class_names=tuple("vwxyz"))
    with pytest.raises(InputError, match="EitherWayUp"):
        replace(with_finder, class_names=tuple("xyz"))


def test_a_finder_whose_classes_are_in_another_order_is_refused(with_finder):
    reordered = with_y_up_classes(with_finder.class_names[::-1])
    with pytest.raises(InputError, match="same order"):
        replace(with_finder, up_finder=replace(with_finder.up_finder, class_names=reordered))


def test_a_finder_that_was_trained_on_other_features_is_refused(with_finder):
    other = replace(with_finder.preprocessing, features=("normal",))
    with pytest.raises(InputError, match=r"trained on the features \['normal'\]"):
        replace(with_finder, up_finder=replace(with_finder.up_finder, preprocessing=other))
