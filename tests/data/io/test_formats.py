"""Each format is read, and written back whole with a label and a confidence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins.data import read_points, writer_for
from dsp_plugins.data.io import write_points

from .samples import ADDED, ALL_FILES, COLOR, FILES, TRUTH, XYZ, labelled, pcd, ply, text, write_las


@pytest.mark.parametrize("suffix", [None, ".ply", ".csv", ".npz", ".npy"])
@pytest.mark.parametrize("name", FILES)
def test_round_trip(tmp_path, name, suffix):
    FILES[name](tmp_path / name)
    before, after = read_points(tmp_path / name), read_points(labelled(tmp_path / name, suffix))
    assert_allclose(before.xyz, XYZ, rtol=0, atol=1e-8)
    assert_array_equal(after.xyz, before.xyz)
    assert_array_equal(after.fields["color"], COLOR)
    assert_array_equal(after.fields["label_original"], TRUTH)
    assert_array_equal(after.fields["label"], ADDED["label"])
    assert_array_equal(after.fields["confidence"].astype(np.float32), ADDED["confidence"])


def test_what_is_not_a_point_survives(tmp_path):
    for name in ("little.ply", "binary.pcd", "arrays.npz"):
        FILES[name](tmp_path / name)
    assert b"comment kept" in labelled(tmp_path / "little.ply").read_bytes()
    assert read_points(tmp_path / "little_out.ply").faces.tolist() == [[0, 1, 2]]
    assert b"HEIGHT 4\nVIEWPOINT 1.0 2.0 3.0" in labelled(tmp_path / "binary.pcd").read_bytes()
    assert np.load(labelled(tmp_path / "arrays.npz"))["note"].tolist() == [1, 1]


@pytest.mark.parametrize("name", [name for name in FILES if name[-3:] not in ("txt", "csv")])
def test_a_cut_file_is_named(tmp_path, name):
    FILES[name](tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for share in (0, 0.02, 0.3, 0.7, 0.9):
        (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(ValueError, match=name):
            read_points(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.ply", ply("binary_little_endian", 10**12)),
        ("a.pcd", pcd("binary", 10**12)),
        ("a.pcd", pcd("binary_compressed", 10**9)),
        ("a.pcd", pcd("ascii").replace(b"COUNT 1 1 1 1 1", b"COUNT 1 1 1 1 999999999")),
        ("a.off", b"OFF\n999999999999 0 0\n0 0 0\n"),
        ("a.pts", b"5000\n1 2 3\n"),
    ],
    ids=range(6),
)
def test_a_header_that_claims_too_much_is_refused(tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(ValueError, match=f"{name}: is cut off"):
        read_points(tmp_path / name)


@pytest.mark.parametrize("name", ALL_FILES)
def test_a_labelled_file_can_be_labelled_again(tmp_path, name):
    ALL_FILES[name](tmp_path / name)
    before = read_points(tmp_path / name)
    first = ADDED | {"label": np.int16(TRUTH) - 1}
    once = labelled(tmp_path / name, None if before.copy_with else ".ply", **first)
    after = read_points(labelled(once, **ADDED | {"label": np.full(80, 7, np.int16)}))
    assert_array_equal(after.xyz, before.xyz)
    for values in [*before.columns.values(), *first.values()]:
        assert any(
            kept.shape == values.shape and np.allclose(kept, values, rtol=0, atol=1e-6)
            for kept in after.columns.values()
        )
    assert after.fields["label"].tolist() == [7] * 80
    assert_array_equal(after.fields.get("color"), before.fields.get("color"))


EMPTY_FILES = {
    "a.las": lambda path: write_las(path, rows=slice(0)),
    "a.laz": lambda path: write_las(path, rows=slice(0)),
    "old.laz": lambda path: write_las(path, 3, rows=slice(0)),
    "a.ply": text(ply("ascii", 0).partition(b"element face")[0] + b"end_header\n"),
    "a.pcd": text(pcd("binary", 0).partition(b"binary")[0] + b"binary\n"),
    "a.csv": text("x,y,z,intensity\n"),
    "a.xyz": text(""),
    "a.pts": text("0\n"),
    "a.bin": text(""),
    "a.npy": lambda path: np.save(path, np.zeros((0, 6))),
    "a.npz": lambda path: np.savez(path, xyz=np.zeros((0, 3)), color=np.zeros((0, 3), "u1")),
}


@pytest.mark.parametrize("name", EMPTY_FILES)
def test_an_empty_tile_is_read_and_written(tmp_path, name):
    EMPTY_FILES[name](tmp_path / name)
    assert read_points(tmp_path / name).xyz.shape == (0, 3)
    for suffix in [".ply", ".pts", ".npy", ".npz", *([] if name == "a.bin" else [None])]:
        assert read_points(labelled(tmp_path / name, suffix)).xyz.shape == (0, 3)


@pytest.mark.parametrize("suffix", [".ply", ".npy", ".npz", ".csv", ".las", ".laz"])
def test_a_disk_that_fills_at_the_last_byte_leaves_the_old_output(tmp_path, suffix):
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of a file.")
    out = labelled(write_las(tmp_path / "scan.las"), suffix)
    whole, limits = out.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    out.write_text("old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 1, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            labelled(tmp_path / "scan.las", suffix)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert out.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("column", "suffix", "message"),
    [
        (np.full(80, 2**60 + 1), ".ply", "would round id"),
        (np.full(80, "tree"), ".csv", "cannot hold the column id"),
        (TRUTH, ".las", "can be written as .ply"),
    ],
)
def test_what_would_be_lost_is_refused_beforehand(tmp_path, column, suffix, message):
    np.savez(tmp_path / "a.npz", xyz=XYZ, id=column)
    with pytest.raises(ValueError, match=message):
        writer_for(read_points(tmp_path / "a.npz"), tmp_path / f"b{suffix}")


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".npz", ".ply"])
@pytest.mark.parametrize("origin", [(8.5, 47.4), (-122.3, 37.8), (37.8, -122.3)])
def test_degrees_are_refused_in_any_table(tmp_path, suffix, origin):
    xyz = (XYZ - XYZ[0]) * [1e-5, 1e-5, 1] + [*origin, 400]
    write_points(tmp_path / f"a{suffix}", dict(zip("xyz", xyz.T, strict=True)))
    with pytest.raises(ValueError, match="degrees of longitude"):
        read_points(tmp_path / f"a{suffix}")


REAL = {
    "airplane_0001.txt": (10_000, "normal"), "autzen_trim.laz": (110_000, "color"),
    "bathtub_0002.off": (700, None), "bed_0001.off": (2095, None), "bun0.pcd": (397, "normal"),
    "colored_cloud.pcd": (1000, "color"), "comments.off": (8, None), "diamond.npy": (6, "color"),
    "diamond.obj": (6, None), "diamond_ascii.ply": (6, "normal"),
    "extrabytes.las": (1065, "colors"),
    "fuze.ply": (502, "color"), "kitti_000008.bin": (17_238, "intensity"),
    "milk_color.pcd": (13_704, "color"), "points_agisoft.xyz": (100, "color"),
    "points_bin.ply": (5, None), "simple.las": (1065, "classification"),
    "table_scene_mug_stereo_textured.pcd": (307_200, "color"),
}  # fmt: skip


@pytest.mark.real_data
@pytest.mark.parametrize("name", REAL)
def test_files_as_tools_write_them(data_root, tmp_path, name):
    count, field = REAL[name]
    before = read_points(data_root / "formats" / name)
    out = (tmp_path / name).with_suffix(before.path.suffix if before.copy_with else ".ply")
    writer_for(before, out)({"label": np.ones(count, np.int16)})
    after = read_points(out)
    assert field in (None, *before.fields)
    assert_array_equal(after.xyz, before.xyz)
    assert_array_equal(after.faces, before.faces)
    for key, values in before.fields.items():
        assert_array_equal(after.fields[key], values)
