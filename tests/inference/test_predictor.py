import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins import load_network, load_predictor
from tests.data.layouts import room

TABLE = room(count=900, extent=(2.4, 1.7, 2.5))
XYZ, COLOR = TABLE[:, :3].round(2), TABLE[:, 3:6].astype(np.uint8)


@pytest.fixture
def predict(checkpoints):
    return load_predictor(checkpoints["scene"])


def test_every_point_is_labelled_repeatably_wherever_the_scan_is(predict):
    result = predict(XYZ, COLOR)
    assert result.scores.shape == (900, 5)
    assert_allclose(result.scores.sum(1), 1, 1e-5)
    assert_array_equal(result.labels, result.scores.argmax(1))
    assert result.scores.std(0).min() > 1e-3
    for shift in (0, -50, np.array([600_000, 4_800_000, 100])):
        assert_array_equal(predict(XYZ + shift, {"color": COLOR}).scores, result.scores)


@pytest.mark.parametrize(
    "color",
    [COLOR / 255, COLOR.astype(float), COLOR.astype(np.uint16) * 257, torch.from_numpy(COLOR)],
)
def test_colours_of_any_depth_give_the_same_result(predict, color):
    assert_allclose(predict(XYZ, color).scores, predict(XYZ, COLOR).scores, atol=1e-5)


def test_the_depth_can_be_overridden(predict):
    dark = COLOR.astype(np.uint16)
    told = predict(XYZ, dark, full_scales={"color": 65535})
    assert_allclose(told.scores, predict(XYZ, dark / 65535).scores, atol=1e-5)


def test_rows_that_are_not_finite_stay_aligned(predict):
    holes = np.arange(0, 900, 100)
    result = predict(np.insert(XYZ, holes, np.nan, 0), np.insert(COLOR, holes, 0, 0))
    unlabelled = result.labels == -1
    assert np.flatnonzero(unlabelled).tolist() == (holes + np.arange(9)).tolist()
    assert_array_equal(result.scores[~unlabelled], predict(XYZ, COLOR).scores)


def test_missing_features_are_named(predict):
    with pytest.raises(ValueError, match="needs color, but the points have only xyz"):
        predict(XYZ)
    with pytest.raises(ValueError, match="2 columns, but the model takes 3: color"):
        predict(XYZ, COLOR[:, :2])


def test_a_classifier_sees_the_shape_in_the_unit_ball(checkpoints):
    pos = XYZ[:100] - XYZ[:100].mean(0)
    pos = torch.from_numpy(pos / np.linalg.norm(pos, axis=1).max()).float()
    expected = load_network(checkpoints["shape"])(None, pos).softmax(1)[0].detach()
    result = load_predictor(checkpoints["shape"])(1000 * XYZ[:100] + 5)
    assert_allclose(result.scores, expected, atol=1e-4)
    assert result.labels == expected.argmax()


def test_a_part_segmenter_keeps_to_the_categorys_parts(checkpoints):
    predict = load_predictor(checkpoints["parts"])
    scores = predict(XYZ, category="car").scores
    assert_allclose(scores[:, 2:].sum(1), np.ones(900), 1e-5)
    with pytest.raises(ValueError, match="one of cup, car"):
        predict(XYZ)
