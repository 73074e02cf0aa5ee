"""Scans that differ from the training scans get the right labels or a refusal."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from dsp_plugins import load_predictor
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.data.scenes.checks import check_scan
from dsp_plugins.data.scenes.profile import ScanProfile, ScanRange
from dsp_plugins.errors import InputError
from dsp_plugins.inference.predictor import Predictor
from tests.data.scans import box_room, colors, landscape, strays_below, with_y_up

ROOM = box_room(density=40).round(3)
COLOR = colors(len(ROOM))


@pytest.fixture(scope="module")
def shipped():
    return load_predictor("dspoint-s3dis-small")


def predictor_with(path, **changes):
    checkpoint = Checkpoint.load(path)
    return Predictor(
        replace(checkpoint, preprocessing=replace(checkpoint.preprocessing, **changes))
    )


@pytest.mark.parametrize(
    ("unit", "factor"), [("mm", 1000), ("cm", 100), ("ft", 1 / 0.3048), ("km", 1e-3)]
)
def test_another_unit_is_named_and_can_be_given(shipped, unit, factor):
    with pytest.raises(InputError, match=f"give --unit {unit} "):
        shipped(ROOM * factor, COLOR)
    converted = shipped(ROOM * factor, COLOR, unit=unit, overlap=False)
    assert_array_equal(converted.labels, shipped(ROOM, COLOR, overlap=False).labels)


def test_a_wrong_unit_is_refused_even_if_it_is_given(shipped):
    with pytest.raises(InputError, match="give --unit m "):
        shipped(box_room(), colors(len(box_room())), unit="mm")


@pytest.mark.parametrize("size", [(4, 3, 2.8), (8, 7, 2.8)])
def test_y_up_is_named_and_can_be_given(shipped, size):
    xyz = box_room(size=size, density=60)
    color = np.full(xyz.shape, 180, np.uint8) + colors(len(xyz)) // 20
    with pytest.raises(InputError, match="--up y"):
        shipped(with_y_up(xyz), color)
    turned = shipped(with_y_up(xyz), color, up="y", overlap=False)
    assert_array_equal(turned.labels, shipped(xyz, color, overlap=False).labels)


def test_a_corridor_on_its_side_is_known_by_its_low_ceiling():
    trained, corridor = Checkpoint.load("dspoint-indoor").preprocessing, box_room(size=(12, 1.8, 3))
    check_scan(corridor, trained)
    with pytest.raises(InputError, match="--up y"):
        check_scan(with_y_up(corridor), trained)
    check_scan(with_y_up(corridor), trained, up="z")


def test_long_corridors_and_open_rooms_in_training_do_not_make_a_landscape():
    trained, room = Checkpoint.load("dspoint-indoor").preprocessing, with_y_up(box_room())
    least, greatest = trained.scan_range
    assert (greatest.width > 30, least.covered) == (True, 0)
    with pytest.raises(InputError, match="--up y"):
        check_scan(room, trained, confidence={"y": 0.9, "z": 0.8}.get)
    check_scan(room, trained, confidence={"y": 0.89, "z": 0.9}.get)


def test_a_landscape_on_its_side_is_refused(checkpoints):
    xyz, _ = landscape(side=20, roof=(5, 12))
    predictor = predictor_with(
        checkpoints["scene"], block_size=10.0, scan_range=ScanRange.of([ScanProfile.of(xyz)])
    )
    with pytest.raises(InputError, match="--up y"):
        predictor(with_y_up(xyz), colors(len(xyz)))
    steep, _ = landscape(side=30, slope=0.6, roof=(0, 0))
    assert predictor(steep, colors(len(steep)), overlap=False).labels.min() >= 0


@pytest.mark.parametrize("storeys", [2, 3, 5])
def test_a_block_model_refuses_several_storeys(shipped, storeys):
    xyz = np.vstack([box_room(seed) + np.array([0, 0, 3.1 * seed]) for seed in range(storeys)])
    with pytest.raises(InputError, match="several storeys"):
        shipped(xyz, colors(len(xyz)), unit="m" if storeys == 3 else None)


def test_a_checkpoint_with_no_range_still_refuses_millimetres(checkpoints):
    with pytest.raises(InputError, match="give --unit"):
        load_predictor(checkpoints["scene"])(1000 * ROOM, COLOR)


def test_the_training_files_unit_is_the_default_but_metres_are_recognised(checkpoints, shipped):
    trained = {"scan_range": shipped.preprocessing.scan_range, "unit": "mm"}
    predictor = predictor_with(checkpoints["scene"], **trained)
    assert_array_equal(predictor(1000 * ROOM, COLOR).labels, predictor(ROOM, COLOR).labels)


def test_strays_and_withheld_points_change_no_other_label(shipped):
    clean, noise = shipped(ROOM, COLOR, overlap=False), strays_below(ROOM, 0.05)
    xyz, color = (
        np.vstack([ROOM, noise, ROOM[:99] / 2]),
        np.vstack([COLOR, colors(len(noise) + 99)]),
    )
    withheld = np.arange(len(xyz)) >= len(xyz) - 99
    noisy = shipped(xyz, {"color": color, "withheld": withheld}, overlap=False)
    assert_array_equal(noisy.labels[: len(ROOM)], clean.labels)
    assert_array_equal(noisy.labels == -1, withheld)


@pytest.mark.parametrize("value", [0, 128, 255])
def test_a_constant_colour_is_a_missing_one(checkpoints, value):
    constant = np.full_like(COLOR, value)
    constant[0] = 7
    with pytest.raises(InputError, match="color is the same at every point"):
        load_predictor(checkpoints["scene"])(ROOM, constant)
    tolerant = predictor_with(checkpoints["scene"], optional_features=("color",))
    assert_array_equal(tolerant(ROOM, constant).scores, tolerant(ROOM, 0 * constant).scores)


@pytest.mark.parametrize(("depth", "outlier"), [(1, 1.02), (1, 255), (255, 260), (255, 65535)])
def test_no_single_value_decides_the_colour_depth(checkpoints, depth, outlier):
    predictor, color = load_predictor(checkpoints["scene"]), COLOR / 255 * depth
    color[0] = outlier
    assert np.mean(predictor(ROOM, color).labels == predictor(ROOM, COLOR).labels) > 0.99


@pytest.mark.parametrize("name", ["scene", "shape", "parts"])
def test_nan_scores_are_an_error(checkpoints, name):
    predictor = load_predictor(checkpoints[name])
    torch.nn.init.constant_(predictor.network.decode_head.classify.bias, torch.nan)
    with pytest.raises(InputError, match="scores are NaN"):
        predictor(ROOM[::9], {"color": COLOR[::9]}, category="car" if name == "parts" else None)


def test_a_shape_is_the_same_with_a_stray_point_or_with_y_up(checkpoints):
    classifier, segmenter = (load_predictor(checkpoints[name]) for name in ("shape", "parts"))
    xyz = ROOM[::20]
    noisy, expected = np.vstack([xyz, [12, 0, 0]]), classifier(xyz).scores
    assert_array_equal(classifier(noisy).scores, expected)
    np.testing.assert_allclose(classifier(with_y_up(xyz), up="y").scores, expected, atol=1e-5)
    labels = segmenter(noisy, category="car").labels
    assert_array_equal(labels[:-1], segmenter(xyz, category="car").labels)
    assert labels[-1] >= 0


def test_labels_and_confidence_are_the_same_without_the_scores(checkpoints):
    predictor = load_predictor(checkpoints["scene"])
    full, lean = (predictor(ROOM, COLOR, keep_scores=keep) for keep in (True, False))
    assert lean.scores.size == 0
    assert_array_equal(lean.labels, full.scores.argmax(1))
    assert_array_equal(lean.confidence, full.scores.max(1))
