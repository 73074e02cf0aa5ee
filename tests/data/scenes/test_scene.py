"""Strays, and the ground that a block's heights are measured from."""

import numpy as np
import pytest
import torch

from dsp_plugins.data import Preprocessing, Scene
from dsp_plugins.data.preprocessing import ROOM_XYZ
from dsp_plugins.inference.tiling import tiles, window_corners
from tests.data.scans import box_room, landscape, strays_below

ROOM = box_room()
NEAREST_THE_MIDDLE = np.argsort(np.linalg.norm(ROOM[:, :2] - [3, 2], axis=1))
MIRRORED = ROOM[ROOM[:, 2] > 0.25][::20] * [1, 1, -1]
NOISE = {
    "one": strays_below(ROOM, 0),
    "5%": strays_below(ROOM, 0.05),
    "beyond the walls": strays_below(ROOM, 0.01, overhang=5),
    "faint reflection": MIRRORED,
    "dense reflection": (patch := ROOM[NEAREST_THE_MIDDLE[:900]])[patch[:, 2] > 0.25] * [1, 1, -1],
}


def inputs_of(xyz, preprocessing):
    scene = Scene(xyz, {}, preprocessing)
    return list(tiles(scene, window_corners(scene)))


@pytest.mark.parametrize("z_origin", ["block", "scene"])
@pytest.mark.parametrize("noise", NOISE)
def test_noise_under_the_floor_changes_no_input(noise, z_origin):
    preprocessing = Preprocessing(512, (ROOM_XYZ,), 2.0, z_origin)
    clean, noisy = (
        inputs_of(xyz, preprocessing) for xyz in (ROOM, np.vstack([ROOM, NOISE[noise]]))
    )
    for (rows, sample), (noisy_rows, noisy_sample) in zip(clean, noisy, strict=True):
        assert np.array_equal(rows, noisy_rows)
        assert torch.equal(sample.pos, noisy_sample.pos)
        assert torch.equal(sample.x, noisy_sample.x)


def test_a_reflection_that_reaches_up_to_the_floor_does_not_lower_the_ground():
    reflection = ROOM[::20] * [1, 1, -1] - [0, 0, 0.04]
    for _, sample in inputs_of(np.vstack([ROOM, reflection]), Preprocessing(512, (), 2.0, "block")):
        heights = sample.pos[:, 2]
        assert heights[heights < 0.1].median() < 0.01


def test_low_noise_under_a_slope_is_found_but_a_wire_and_a_ditch_are_kept():
    xyz, _ = landscape(roof=(0, 0), slope=0.3)
    xyz[np.abs(xyz[:, 1] - 25) < 1.5, 2] -= 1.5
    wire = np.linspace([0, 10, 25], [50, 10, 25], 50)
    noise = strays_below(xyz, 0.02) - [0, 0, 2]
    scene = Scene(np.vstack([xyz, wire, noise]), {}, Preprocessing(512, block_size=10.0))
    assert not scene.is_stray[: -len(noise)].any()
    assert scene.is_stray[-len(noise) :].all()


@pytest.mark.parametrize("slope", [0, 0.3])
@pytest.mark.parametrize("roof", [(10, 40), (5, 45), (20, 60)])
def test_a_roof_wider_than_a_block_stays_above_the_ground(roof, slope):
    xyz, on_roof = landscape(roof=roof, slope=slope)
    for rows, sample in inputs_of(xyz, Preprocessing(512, block_size=10.0, z_origin="block")):
        heights = sample.pos[:, 2].numpy()
        assert (heights[on_roof[rows]] > 5.5).all()
        if not on_roof[rows].any():
            assert abs(heights.min()) < 0.2


def test_a_hill_top_is_ground():
    xyz, _ = landscape(roof=(0, 0), side=80)
    xyz[:, 2] -= 0.5 * np.linalg.norm(xyz[:, :2] - 40, axis=1)
    inputs = inputs_of(xyz, Preprocessing(512, block_size=10.0, z_origin="block"))
    assert max(float(sample.pos[:, 2].min()) for _, sample in inputs) <= 0
