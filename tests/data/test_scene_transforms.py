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


def test_an_escarpment_joins_two_levels_and_moves_nothing_sideways():
    pos = torch.rand(4000, 3) * torch.tensor([400, 400, 0])
    for _ in range(5):
        lifted = transforms.AddEscarpment(max_height=5, probability=1)(Sample.of(pos)).pos
        z = lifted[:, 2]
        assert torch.equal(lifted[:, :2], pos[:, :2])
        assert 1 <= z.max() <= 5
        assert ((z == 0) | (z == z.max())).float().mean() > 0.9


def test_a_bank_or_ditch_has_a_level_top_and_sides_that_soil_can_hold():
    pos = torch.cartesian_prod(torch.arange(200.0), torch.arange(200.0), torch.zeros(1))
    for _ in range(5):
        add = transforms.AddEarthworks(max_height=4, max_count=1, probability=1)
        moved = add(Sample.of(pos)).pos
        heights = moved[:, 2].abs().view(200, 200)
        assert torch.equal(moved[:, :2], pos[:, :2])
        assert 0.5 <= heights.max() <= 4
        assert (heights == heights.max()).sum() > 1
        assert heights.diff().abs().max() < 1.8  # A bend of the line makes a side steeper.


def test_height_noise_stays_within_its_two_terms():
    flat = Sample.of(torch.zeros(5000, 3))
    for _ in range(5):
        noisy = transforms.AddHeightNoise(max_sigma=0.1, probability=1)(flat).pos
        assert not noisy[:, :2].any()
        assert 0 < noisy[:, 2].std() < 0.12


def test_jittered_colours_stay_in_range_and_keep_their_order():
    x = torch.cat([torch.linspace(0, 1, 50)[:, None].expand(-1, 3), torch.rand(50, 1)], 1)
    sample = Sample(torch.rand(50, 3), x, torch.tensor(0), ("color", "intensity"))
    for _ in range(5):
        jittered = transforms.JitterColor()(sample).x
        assert not torch.equal(jittered, x)
        assert torch.equal(jittered[:, 3], x[:, 3])
        assert torch.equal(jittered, jittered.clamp(0, 1))
        assert (jittered[:, :3].diff(dim=0) >= 0).all()
