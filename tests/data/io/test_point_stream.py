"""Chunks give what reading the whole file gives, and a stream is written back as a file is."""

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins.data import read_points, writer_for
from dsp_plugins.data.io import open_points
from dsp_plugins.data.io.formats.las import points as las_points

from .samples import ADDED, ALL_FILES, XYZ, labelled, write_las


@pytest.mark.parametrize("name", ALL_FILES)
def test_chunks_join_to_the_whole_file(tmp_path, name):
    ALL_FILES[name](tmp_path / name)
    whole, stream = read_points(tmp_path / name), open_points(tmp_path / name)
    xyz, fields = zip(*stream.chunks(33), strict=True)
    assert (stream.count, list(map(len, xyz))) == (80, [33, 33, 14])
    assert_array_equal(np.concatenate(xyz), whole.xyz)
    assert list(fields[0]) == list(whole.fields)
    for field, values in whole.fields.items():
        assert_array_equal(np.concatenate([part[field] for part in fields]), values)
    assert set(next(stream.chunks(9, ["color", "absent"]))[1]) == {"color"} & set(whole.fields)

    for array in [*xyz, *fields[0].values()]:
        array[:] = 0  # The caller owns the chunks, so this must not reach the output.
    out = tmp_path / f"streamed{whole.path.suffix if stream.copy_with else '.ply'}"
    writer_for(stream, out)(ADDED)
    assert out.read_bytes() == labelled(whole.path, out.suffix).read_bytes()


@pytest.mark.parametrize("point_format", [3, 8])
def test_a_laz_file_too_large_to_keep_is_read_by_range_and_layer(
    tmp_path, monkeypatch, point_format
):
    monkeypatch.setattr(las_points, "_MOST_POINTS_KEPT", 0)
    monkeypatch.setattr(las_points, "_FEWEST_POINTS_DECOMPRESSED", 0)
    rows = np.random.default_rng(0).integers(80, size=120_000)
    path = write_las(tmp_path / "a.laz", point_format, rows=rows)
    stream, truth = open_points(path), laspy.read(path)
    assert_allclose(stream.bounds, [XYZ.min(0), XYZ.max(0)])
    for field in ("withheld", "classification", "return_number", "label"):
        xyz, fields = zip(*stream.chunks(70_000, [field]), strict=True)
        assert_array_equal(np.concatenate(xyz), truth.xyz)
        assert_array_equal(np.concatenate([part[field] for part in fields]), truth[field])


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply"])
def test_more_points_than_are_written_at_once(tmp_path, suffix):
    rows = np.arange(1_000_100) // 12_600
    path = write_las(tmp_path / "a.las", 0, rows=rows)
    labels = np.lib.format.open_memmap(tmp_path / "labels.npy", "w+", np.int16, rows.shape)
    labels[:] = rows
    for name in ("b", "c"):  # The second round copies a file of the same format.
        stream, path = open_points(path), tmp_path / f"{name}{suffix}"
        writer_for(stream, path, {name: np.int16})({name: labels})
    after = read_points(path)
    assert_array_equal([after.fields["b"], after.fields["c"]], [rows, rows])
    assert np.abs(after.xyz - XYZ[rows]).max() < 1e-6
