import numpy as np
import pytest
import torch

from dsp_plugins.data import Preprocessing, Scene
from dsp_plugins.data.features import Feature
from dsp_plugins.inference.scoring import score_scene
from dsp_plugins.inference.tiling import tiles, window_corners

RNG = np.random.default_rng(0)
SCANS = {
    "room": RNG.random((3000, 3)) * [4.3, 2.6, 3],
    "wall": RNG.random((900, 3)) * [0.3, 4, 3],
    "borders": np.stack(np.meshgrid(*[np.arange(0, 3.5, 0.5)] * 3), 3).reshape(-1, 3),
    "outlier": np.vstack([RNG.random((500, 3)) + np.array([6e5, 4.8e6, 0]), [[0, 0, 0]]]),
    "one point": np.ones((1, 3)),
}


def numbered_scene(xyz):
    """Each point's feature is its own row."""
    features = {"row": Feature(np.arange(len(xyz))[:, None], 1)}
    return Scene(xyz, features, Preprocessing(128, ("row",), block_size=1.0))


def inputs_of(scene, overlap=True):
    return list(tiles(scene, window_corners(scene, overlap)))


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("name", SCANS)
def test_every_point_gets_its_own_prediction_in_input_order(name, overlap):
    scene = numbered_scene(SCANS[name])

    def logits_of(batch):
        assert max(batch.sizes) <= 128
        assert batch.pos[:, :2].abs().max() <= 0.5 + 1e-6
        return 50.0 * torch.eye(7)[batch.x[:, 0].long() % 7]

    scores = score_scene(logits_of, scene, 7, torch.device("cpu"), overlap=overlap)
    torch.testing.assert_close(scores, torch.eye(7)[torch.arange(len(scene)) % 7])


def test_an_inner_point_is_in_four_windows_and_no_input_repeats_a_point():
    scene = numbered_scene(SCANS["room"])
    corners = window_corners(scene)
    windows = np.bincount(
        np.concatenate([scene.ground_index.rows(corner, 2) for corner in corners])
    )
    inner = ((scene.xyz[:, :2] > 0.5) & (scene.xyz[:, :2] < [4, 2.5])).all(1)
    assert set(windows[inner]) == {4}
    assert all(len(set(rows)) == len(rows) for rows, _ in inputs_of(scene))


def test_the_work_follows_the_points_and_not_the_extent():
    assert len(window_corners(numbered_scene(SCANS["outlier"]))) <= 10


def test_a_georeferenced_offset_changes_no_input():
    xyz = (SCANS["room"] - 1).round(2)
    near, far = (inputs_of(numbered_scene(xyz + shift)) for shift in (0, [600_000, 4_800_000, 100]))
    for (rows, sample), (far_rows, far_sample) in zip(near, far, strict=True):
        assert np.array_equal(rows, far_rows)
        assert torch.equal(sample.pos, far_sample.pos)
