"""A whole-scene network gives the same labels in one piece, in many, and from a file."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins import load_predictor
from dsp_plugins.data import read_points
from dsp_plugins.data.io import write_points
from dsp_plugins.inference import pieces, streaming
from dsp_plugins.inference.labelled_files import FileLabeller
from tests.data.scans import survey, write_las

XYZ, FIELDS = survey()


@pytest.fixture
def predictor(checkpoints):
    predictor = load_predictor(checkpoints["tiles"])
    predictor.network.backbone.reach = 8  # Further than this network sees, so results are exact.
    return predictor


def test_pieces_and_a_round_offset_change_no_score(predictor, monkeypatch):
    whole = predictor(XYZ, FIELDS)
    assert whole.scores.std(0).min() > 1e-3
    assert_allclose(
        predictor(XYZ - [600_000, 4_800_000, 100], FIELDS).scores, whole.scores, atol=1e-3
    )
    monkeypatch.setattr(pieces, "CELLS_IN_A_PIECE", 1500)
    sizes = []
    predictor.network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[1])))
    assert_allclose(predictor(XYZ, FIELDS).scores, whole.scores, atol=1e-3)
    assert len(sizes) > 3


@pytest.mark.parametrize("suffix", [".laz", ".ply"])
@pytest.mark.parametrize("order", ["random", "by rows"])
def test_a_streamed_file_has_the_labels_of_one_piece(
    predictor, tmp_path, monkeypatch, order, suffix
):
    rows = np.arange(len(XYZ)) if order == "random" else np.argsort(XYZ[:, 1])
    xyz, fields = XYZ[rows], {name: values[rows] for name, values in FIELDS.items()}
    path, output = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    if suffix == ".laz":
        write_las(path, xyz, **fields)
    else:
        write_points(path, dict(zip("xyz", xyz.T, strict=True)) | fields)
    expected = predictor(xyz, fields)

    monkeypatch.setattr(pieces, "CELLS_IN_A_PIECE", 1000)
    monkeypatch.setattr(streaming, "CHUNK_POINTS", 3000)
    labeller, shares = FileLabeller(predictor), []
    labeller.label(labeller.open(path), output, advance=shares.append)

    written = read_points(output).fields
    assert np.mean(written["label"] == expected.labels) > 0.999
    assert_allclose(written["confidence"], expected.confidence, atol=1e-3)
    assert sum(shares) == pytest.approx(1)
    assert sorted(tmp_path.iterdir()) == [path, output]


def test_far_strays_are_labelled_and_change_nothing_else(predictor, tmp_path):
    xyz = np.vstack([XYZ, [0, 0, 0], [np.nan, 0, 0], [-3e7, 9e6, 50]])
    write_points(tmp_path / "a.ply", dict(zip("xyz", xyz.T, strict=True)))
    labeller = FileLabeller(predictor)
    for labels in (
        predictor(xyz).labels,
        labeller.label(labeller.open(tmp_path / "a.ply"), tmp_path / "b.ply"),
    ):
        assert_array_equal(labels[:-3], predictor(XYZ).labels)
        assert (labels[-3:] >= 0).tolist() == [True, False, True]


def test_an_absent_feature_is_the_same_as_a_constant_one(predictor):
    absent = predictor(XYZ).scores
    assert_array_equal(predictor(XYZ, {"intensity": np.full(len(XYZ), 7)}).scores, absent)
    assert not np.allclose(predictor(XYZ, FIELDS).scores, absent, atol=1e-3)
