import pytest
import torch
from torch.testing import assert_close

from dsp_plugins.data import GeneratedShapes, Sample, transforms

ALL = [
    transforms.DropPoints(),
    transforms.ShufflePoints(),
    transforms.ScalePoints(0.5, 2, per_axis=True),
    transforms.ShiftPoints(0.2),
    transforms.TurnPoints(),
    transforms.JitterPoints(),
]


def sphere():
    pos = torch.nn.functional.normalize(torch.randn(200, 3))
    return Sample(pos, pos.clone(), torch.arange(200), ("normal",))


@pytest.mark.parametrize("transform", ALL, ids=repr)
def test_the_input_is_never_changed(transform):
    sample = sphere()
    before = sample.take(torch.arange(200))
    assert not torch.equal(transform(sample).pos, before.pos)
    assert_close((sample.pos, sample.x, sample.label), (before.pos, before.x, before.label))


@pytest.mark.parametrize("transform", ALL[:2], ids=repr)
def test_labels_and_features_follow_their_points(transform):
    sample = sphere()
    out = transform(sample)
    assert_close((out.pos, out.x), (sample.pos[out.label], sample.x[out.label]))


def test_normals_stay_normal_to_a_stretched_sphere():
    sample = sphere()
    out = ALL[2](sample)
    axes = out.pos[0] / sample.pos[0]
    assert_close(out.x, torch.nn.functional.normalize(out.pos / axes**2))


def test_turning_keeps_heights_and_distances():
    sample = sphere()
    out = transforms.TurnPoints()(sample)
    assert_close((out.pos[:, 2], out.x), (sample.pos[:, 2], out.pos))


def test_flips_are_the_eight_symmetries_of_a_square():
    point = Sample(torch.tensor([[1.0, 2, 3]]), torch.zeros(1, 0), torch.tensor(0))
    seen = {tuple(transforms.FlipPoints()(point).pos[0].tolist()) for _ in range(200)}
    signs = [(x, y) for x in (-1, 1) for y in (-1, 1)]
    assert seen == {(x * a, y * b, 3) for x, y in signs for a, b in ((1, 2), (2, 1))}
    assert transforms.FlipPoints(0)(point) is point


def test_only_colour_is_dropped():
    sample = Sample(torch.ones(4, 3), torch.ones(4, 5), torch.zeros(4), ("a", "color", "b"))
    assert transforms.DropColor(1)(sample).x[0].tolist() == [1, 0, 0, 0, 1]
    assert transforms.DropColor(0)(sample).x.all()


def test_generated_splits_repeat_and_differ():
    train, again, test = (GeneratedShapes(split, size=6) for split in ("train", "train", "test"))
    assert [int(sample.label) for sample in train] == list(range(6))
    assert torch.equal(train[2].pos, again[2].pos)
    assert not torch.equal(train[2].pos, test[2].pos)
