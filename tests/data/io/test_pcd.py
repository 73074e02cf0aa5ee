"""PCD as old and new versions of PCL write it."""

import struct

import lzf
import numpy as np
import pypcd4
import pytest
from numpy.testing import assert_array_equal

from dsp_plugins.data import read_points

from .samples import ADDED, FILES, XYZ, labelled, written


@pytest.mark.parametrize(
    ("kind", "word", "color"),
    [
        ("F", "4278850815", [10, 20, 255]),
        ("U", "4278850815", [10, 20, 255]),
        ("I", "-16116481", [10, 20, 255]),
        ("F", str(np.uint32([0x0A14FF]).view(np.float32)[0]), [10, 20, 255]),
        ("F", "4.2108e+06", [128, 128, 224]),  # From PCL's tutorial on the format.
    ],
)
def test_a_packed_colour_in_text(tmp_path, kind, word, color):
    text = (
        f"FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind}\nPOINTS 1\nDATA ascii\n1 2 3 {word}\n"
    )
    path = written(tmp_path, "a.pcd", text)
    assert read_points(path).fields["color"].tolist() == [color]
    assert read_points(labelled(path)).fields["color"].tolist() == [color]


@pytest.mark.parametrize(
    "header",
    ["COLUMNS x y z\nPOINTS 2", "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 2"],
)
def test_old_headers(tmp_path, header):
    path = written(tmp_path, "a.pcd", f"{header}\nDATA ascii\n1 2 3\n4 5 6\n")
    assert read_points(path).xyz.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("encoding", ["binary", "binary_compressed"])
def test_fields_with_several_values(tmp_path, encoding):
    table = np.arange(40 * 8, dtype="<f4").reshape(40, 8)
    data = table.tobytes()
    if encoding == "binary_compressed":
        parts = b"".join(part.tobytes() for part in np.split(table, [1, 2, 3, 4, 7], 1))
        data = lzf.compress(parts, 9999)
        data = struct.pack("<II", len(data), len(parts)) + data
    header = (
        "FIELDS x y z _ histogram _\nSIZE 4 4 4 1 4 1\nTYPE F F F U F U\nCOUNT 1 1 1 4 3 4\n"
        f"POINTS 40\nDATA {encoding}\n"
    )
    path = written(tmp_path, "a.pcd", header.encode() + data)
    assert list(read_points(path).fields) == ["histogram"]
    assert_array_equal(read_points(labelled(path)).fields["histogram"], table[:, 4:7])


@pytest.mark.parametrize("name", ["ascii.pcd", "compressed.pcd"])
def test_another_reader_finds_the_label_with_the_type_that_pcl_wants(tmp_path, name):
    FILES[name](tmp_path / name)
    records = pypcd4.PointCloud.from_path(labelled(tmp_path / name)).pc_data
    assert records["label"].dtype == np.uint32
    assert_array_equal(records["label"][1:], ADDED["label"][1:])
    assert_array_equal(records["y"], XYZ[:, 1])
