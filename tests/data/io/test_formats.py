"""Each format is read, and written back whole with a label and a confidence."""

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins.data import read_points, writer_for
from dsp_plugins.data.io.columns import as_records

RNG = np.random.default_rng(0)
XYZ = RNG.integers(0, 900, (80, 3)) / 100 + [600_000, 4_800_000, 100]
COLOR = RNG.integers(0, 256, (80, 3), np.uint8)
TRUTH = np.arange(80, dtype=np.uint8) % 3
COLUMNS = dict(
    zip(["x", "y", "z", "red", "green", "blue", "label"], [*XYZ.T, *COLOR.T, TRUTH], strict=True)
)
ROWS = [" ".join(map(str, row)) for row in zip(*COLUMNS.values(), strict=True)]
ADDED = {"label": np.arange(80, dtype=np.int16) - 1, "confidence": RNG.random(80, np.float32)}
FOOT = 'PROJCS["x",GEOGCS["y",UNIT["degree",0.01745]],UNIT["foot",0.3048]]'


def ply(encoding, count=80):
    kinds = ["double"] * 3 + ["uchar"] * 4
    properties = "".join(
        f"property {kind} {name}\n" for kind, name in zip(kinds, COLUMNS, strict=True)
    )
    header = (
        f"ply\nformat {encoding} 1.0\ncomment kept\nelement vertex {count}\n{properties}"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    )
    if encoding == "ascii":
        return (header + "\n".join([*ROWS, "3 0 1 2\n"])).encode()
    order, records = ">" if "big" in encoding else "<", as_records(COLUMNS)
    face = b"\3" + np.arange(3, dtype=f"{order}i4").tobytes()
    return header.encode() + records.astype(records.dtype.newbyteorder(order)).tobytes() + face


def pcd(encoding, count=80):
    packed = COLOR.astype(np.uint32) @ np.uint32([1 << 16, 1 << 8, 1])
    records = as_records({**dict(zip("xyz", XYZ.T, strict=True)), "rgb": packed, "label": TRUTH})
    header = (
        "VERSION 0.7\nFIELDS x y z rgb label\nSIZE 8 8 8 4 1\nTYPE F F F F U\nCOUNT 1 1 1 1 1\n"
        f"WIDTH {count // 4}\nHEIGHT 4\nVIEWPOINT 1 2 3 1 0 0 0\nPOINTS {count}\nDATA {encoding}\n"
    )
    text = "".join(" ".join(map(str, row)) + "\n" for row in records.tolist())
    return header.encode() + (text.encode() if encoding == "ascii" else records.tobytes())


def write_las(path, wkt=None):
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.scales, header.offsets = [0.01] * 3, [600_000, 4_800_000, 0]
    header.add_extra_dim(laspy.ExtraBytesParams("label", "u1"))
    if wkt:
        header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    las = laspy.LasData(header)
    for name, values in COLUMNS.items():
        las[name] = values
    las.write(path)


def text(contents):
    return lambda path: path.write_bytes(
        contents if isinstance(contents, bytes) else contents.encode()
    )


FILES = {
    "ascii.ply": text(ply("ascii")),
    "windows.ply": text(ply("ascii").replace(b"\n", b"\r\n")),
    "little.ply": text(ply("binary_little_endian")),
    "big.PLY": text(ply("binary_big_endian")),
    "ascii.pcd": text(pcd("ascii")),
    "padded.pcd": text(pcd("ascii").replace(b"\n", b" \r\n")),
    "binary.pcd": text(pcd("binary")),
    "scan.las": write_las,
    "scan.laz": write_las,
    "records.npy": lambda path: np.save(path, as_records(COLUMNS)),
    "arrays.npz": lambda path: np.savez(
        path, points=XYZ, colors=COLOR, label=TRUTH, note=np.ones(2)
    ),
    "compare.txt": text("\n".join(["//X Y Z R G B scalar_Label", *ROWS])),
    "excel.csv": text(
        "\ufeffA scan\r\n"
        + "\r\n".join([" ".join(COLUMNS), *ROWS, "      "]).replace(" ", ";").replace(".", ",")
    ),
}


def labelled(path, suffix=None):
    out = path.with_name(f"out{suffix or path.suffix}")
    writer_for(read_points(path), out)(ADDED)
    return out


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
    assert read_points(tmp_path / "out.ply").faces.tolist() == [[0, 1, 2]]
    assert b"HEIGHT 4\nVIEWPOINT 1.0 2.0 3.0" in labelled(tmp_path / "binary.pcd").read_bytes()
    assert np.load(labelled(tmp_path / "arrays.npz"))["note"].tolist() == [1, 1]


def test_las_in_feet_comes_in_metres_and_keeps_its_header(tmp_path):
    write_las(tmp_path / "feet.las", FOOT)
    assert_allclose(read_points(tmp_path / "feet.las").xyz, 0.3048 * XYZ)
    before, after = (
        laspy.read(tmp_path / "feet.las"),
        laspy.read(labelled(tmp_path / "feet.las", ".laz")),
    )
    assert after.header.are_points_compressed
    assert after.header.vlrs.get("WktCoordinateSystemVlr")[0].string == FOOT
    assert_array_equal([after.X, after.Y, after.Z], [before.X, before.Y, before.Z])
    assert_array_equal(after.header.offsets, before.header.offsets)
    write_las(tmp_path / "degrees.las", 'GEOGCS["WGS 84",UNIT["degree",0.01745]]')
    with pytest.raises(ValueError, match="degrees of longitude"):
        read_points(tmp_path / "degrees.las")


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
        ("a.off", b"OFF\n999999999999 0 0\n0 0 0\n"),
        ("a.pts", b"5000\n1 2 3\n"),
    ],
    ids=range(5),
)
def test_a_header_that_claims_too_much_is_refused(tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(ValueError, match=f"{name}: is cut off"):
        read_points(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "rest", "fields"),
    [
        ("a.xyz", [COLOR], ["color"]),
        ("a.xyz", [COLOR / 255], ["color"]),
        ("a.txt", [np.eye(3)[TRUTH], COLOR], ["color", "normal"]),
        ("a.txt", [COLOR, TRUTH], ["color", "label"]),
        ("a.pts", [TRUTH, COLOR], ["color", "intensity"]),
        ("a.txt", [TRUTH, COLOR], ["column_4", "column_5", "column_6", "column_7"]),
        ("a.txt", [TRUTH], ["column_4"]),
    ],
)
def test_unnamed_columns_are_named_only_beyond_doubt(tmp_path, name, rest, fields):
    np.savetxt(tmp_path / name, np.column_stack([XYZ, *rest]))
    assert sorted(read_points(tmp_path / name).fields) == fields


@pytest.mark.parametrize("width", [3, 5, 6])
def test_a_raw_file_is_never_reshaped_silently(tmp_path, width):
    table = np.float32(20 * RNG.random((60, width)))
    table.tofile(tmp_path / "scan.bin")
    with pytest.raises(ValueError, match=r"scan\.bin: is not rows of .*--columns"):
        read_points(tmp_path / "scan.bin")
    assert_array_equal(read_points(tmp_path / "scan.bin", list("xyzabc")[:width]).xyz, table[:, :3])


def test_obj_keeps_the_order_of_its_vertices(tmp_path):
    (tmp_path / "a.obj").write_text(
        "v 9 9 9\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 1\n"
        "usemtl a\nf 5/1 4/2 3/1 2/2\nusemtl b\nf 2/1 3/2 4/1\nv 7 7 7\n"
    )
    mesh = read_points(tmp_path / "a.obj")
    assert mesh.xyz[:, 0].tolist() == [9, 0, 1, 1, 0, 7]
    assert (len(mesh.faces), mesh.faces.min(), mesh.faces.max()) == (3, 1, 4)
    (tmp_path / "a.obj").write_text("v 1 2 3\nv 4 5 6\n")
    assert read_points(tmp_path / "a.obj").xyz.tolist() == [[1, 2, 3], [4, 5, 6]]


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
