"""The same 80 points in every format, written by hand or by that format's usual library."""

import laspy
import numpy as np
import pye57
import pypcd4

from dsp_plugins.data import read_points, writer_for
from dsp_plugins.data.io.records import as_records

RNG = np.random.default_rng(0)
XYZ = RNG.integers(0, 900, (80, 3)) / 100 + [600_000, 4_800_000, 100]
COLOR = RNG.integers(0, 256, (80, 3), np.uint8)
TRUTH = np.arange(80, dtype=np.uint8) % 3
COLUMNS = dict(
    zip(["x", "y", "z", "red", "green", "blue", "label"], [*XYZ.T, *COLOR.T, TRUTH], strict=True)
)
ROWS = [" ".join(map(str, row)) for row in zip(*COLUMNS.values(), strict=True)]
ADDED = {"label": np.arange(80, dtype=np.int16) - 1, "confidence": RNG.random(80, np.float32)}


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


def write_las(path, point_format=7, vlrs=(), evlrs=(), version=None, rows=slice(None)):
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = [0.01] * 3, [600_000, 4_800_000, 0]
    header.add_extra_dim(laspy.ExtraBytesParams("label", "u1"))
    header.vlrs.extend(vlrs)
    las = laspy.LasData(header)
    codes = {"classification": TRUTH + 1, "withheld": TRUTH == 1, "return_number": TRUTH + 1}
    for name, values in (COLUMNS | codes).items():
        if name in ("x", "y", "z", *header.point_format.dimension_names):
            las[name] = values[rows]
    las.evlrs = laspy.vlrs.vlrlist.VLRList(evlrs)
    las.write(path)
    return path


def write_compressed_pcd(path):
    path.write_bytes(pcd("binary"))
    pypcd4.PointCloud.from_path(path).save(path, pypcd4.Encoding.BINARY_COMPRESSED)


def write_e57(path):
    names = ["cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"]
    with pye57.E57(str(path), "w") as file:
        columns = dict(zip(names, [*(XYZ - XYZ[0]).T.copy(), *COLOR.T.copy()], strict=True))
        file.write_scan_raw(columns, translation=XYZ[0])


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
    "compressed.pcd": write_compressed_pcd,
    "old.las": lambda path: write_las(path, 3),
    "old.laz": lambda path: write_las(path, 3),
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
UNLABELLED_FILES = {
    "scan.e57": write_e57,
    "scan.pts": text("".join(["80\n", *(row.rpartition(" ")[0] + "\n" for row in ROWS)])),
    "table.npy": lambda path: np.save(path, np.hstack([XYZ, COLOR])),
    "mesh.off": text("\n".join(["COFF", "80 1 0", *ROWS, "3 0 1 2\n"])),
    "mesh.obj": text("".join(f"v {row.rpartition(' ')[0]}\n" for row in ROWS) + "f 1 2 3\n"),
    "scan.bin": lambda path: np.float32(np.c_[XYZ - XYZ[0], TRUTH / 2]).tofile(path),
}
ALL_FILES = FILES | UNLABELLED_FILES


def written(folder, name, contents):
    text(contents)(folder / name)
    return folder / name


def labelled(path, suffix=None, **added):
    """Writes a copy of the file with ``added``, or else with a label and a confidence."""
    points, out = read_points(path), path.with_name(f"{path.stem}_out{suffix or path.suffix}")
    added = added or {name: values[: len(points.xyz)] for name, values in ADDED.items()}
    writer_for(points, out, {name: values.dtype for name, values in added.items()})(added)
    return out
