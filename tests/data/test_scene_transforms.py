from dataclasses import replace

import pytest
import torch

from dsp_plugins.data import Sample, transforms
from tests.data.scans import box_room


@pytest.fixture
def room():
    """Each point's label is its own row."""
    pos = torch.from_numpy(box_room(density=20)).float()
    return replace(Sample.of(pos), label=torch.arange(len(pos)))


@pytest.mark.parametrize("name", ["ThinPoints", "CutCeiling", "AddLowNoise"])
def test_points_keep_their_labels(room, name):
    changed = getattr(transforms, name)(probability=1)(room)
    labelled = changed.label >= 0
    assert len(changed.pos) != len(room.pos)
    assert torch.equal(changed.pos[labelled], room.pos[changed.label[labelled]])
    assert (changed.pos[~labelled, 2] <= room.pos[:, 2].min()).all()


def test_storeys_lie_over_each_other(room):
    stacked = transforms.StackStoreys(probability=1)(room).pos
    upper = stacked[:, 2] != room.pos[:, 2]
    assert stacked[upper, 2].min() > stacked[~upper, 2].max()
    assert stacked[:, 0].max() < 2.1


def test_bent_ground_is_no_steeper_than_its_three_terms():
    pos = torch.linspace(0, 300, 301)[:, None] * torch.tensor([1, 0, 0])
    bent = transforms.BendGround(max_slope=0.2, probability=1)(Sample.of(pos)).pos
    assert 0 < bent[:, 2].diff().abs().max() <= 0.6


def test_mirrored_noise_is_the_reflection_of_real_points():
    sample = Sample.of(torch.rand(1000, 3))
    for _ in range(6):
        noise = transforms.AddLowNoise(probability=1, mirrored=1)(sample).pos[1000:]
        noise[:, 2] = 2 * sample.pos[:, 2].min() - noise[:, 2]
        assert (noise[:, None] - sample.pos).abs().amax(2).amin(1).max() < 1e-6
