"""PLY, OFF and OBJ, in the forms that their many writers produce."""

import struct

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins.data import read_points, writer_for
from dsp_plugins.data.io.formats.off import read_off
from dsp_plugins.data.shapes.surface import sample_surface

from .samples import labelled, ply, written

CUBE_SIDE = "OFF\n# a comment\n4 1 0\n0 0 0\n1 0 0\n1 1 0 # another\n0 1 0\n4 0 1 2 3\n"


@pytest.mark.parametrize("text", [CUBE_SIDE, CUBE_SIDE.replace("\n# a comment\n", "")])
def test_off(tmp_path, text):
    (tmp_path / "side.off").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    vertices, faces = read_off(tmp_path / "side.off")
    assert (vertices.shape, faces.shape) == ((4, 3), (2, 3))


def test_an_off_file_cut_anywhere_is_named(tmp_path):
    for length in range(len(CUBE_SIDE) - 1):
        (tmp_path / "cut.off").write_text(CUBE_SIDE[:length])
        with pytest.raises(ValueError, match=r"cut\.off"):
            read_off(tmp_path / "cut.off")


def test_surfaces_are_sampled_by_area():
    small = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0.0]])
    xyz, _, face = sample_surface(
        np.stack([small, 3 * small + [0, 0, 1]]), 20000, np.random.default_rng(0)
    )
    assert face.mean() == pytest.approx(0.9, abs=0.01)
    assert xyz[face == 1].mean(0) == pytest.approx([1, 1, 1], abs=0.02)


def test_coff_has_colours(tmp_path):
    rows = "0 0 0 0 0 1 10 20 30 255\n" * 3
    mesh = read_points(written(tmp_path, "a.off", f"CNOFF\n3 1 0\n{rows}3 0 1 2\n"))
    assert mesh.fields["color"].tolist() == [[10, 20, 30]] * 3
    assert mesh.fields["normal"].tolist() == [[0, 0, 1]] * 3


def test_obj_keeps_the_order_of_its_vertices(tmp_path):
    text = (
        "v 9 9 9\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 1\n"
        "usemtl a\nf 5/1 4/2 3/1 2/2\no b\nf -1 -2 -3\nv 7 7 7\no c\nf -1//1 -2//1 -6//1\n"
    )
    mesh = read_points(written(tmp_path, "a.obj", text))
    assert mesh.xyz[:, 0].tolist() == [9, 0, 1, 1, 0, 7]
    assert mesh.faces.tolist() == [[4, 3, 2], [4, 2, 1], [4, 3, 2], [5, 4, 0]]


@pytest.mark.parametrize("name", ["a.obj", "a.off", "a.ply", "ascii.ply"])
def test_meshes_agree_with_trimesh(tmp_path, name):
    mesh = trimesh.creation.icosphere(2)
    mesh.export(tmp_path / name, **({"encoding": "ascii"} if name == "ascii.ply" else {}))
    out = labelled(tmp_path / name, ".ply", label=np.arange(len(mesh.vertices), dtype=np.int16))
    ours, theirs = read_points(tmp_path / name), trimesh.load(out, process=False)
    for vertices, faces in [(ours.xyz, ours.faces), (theirs.vertices, theirs.faces)]:
        assert_allclose(vertices, mesh.vertices, atol=1e-6)
        assert_array_equal(faces, mesh.faces)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("list_lengths", [(2, 2, 2, 2), (1, 0, 3, 1)])
def test_ply_with_lists_and_other_elements(tmp_path, encoding, list_lengths):
    def row(letters, *values):
        if encoding == "ascii":
            return " ".join(map(str, values)).encode() + b"\n"
        return struct.pack((">" if "big" in encoding else "<") + letters, *values)

    header = (
        f"ply\nformat {encoding} 1.0\ncomment B\xfcro\nelement camera 1\nproperty float focal\n"
        "element vertex 4\nproperty float32 x\nproperty float y\nproperty list uchar short seen\n"
        "property float z\nelement edge 0\nelement face 2\nproperty list uchar int vertex_index\n"
        "end_header\n"
    )
    vertices = [row(f"ffB{k}hf", n, 1, k, *range(k), 2) for n, k in enumerate(list_lengths)]
    faces = row("B3i", 3, 0, 1, 2) + row("B4i", 4, 3, 2, 1, 0) + b"\n"
    path = written(
        tmp_path, "a.ply", b"".join([header.encode("latin-1"), row("f", 35), *vertices, faces])
    )
    after = read_points(labelled(path))
    assert after.xyz.tolist() == [[n, 1, 2] for n in range(4)]
    assert after.faces.tolist() == [[0, 1, 2], [3, 2, 1], [3, 1, 0]]
    assert after.fields["label"].tolist() == [-1, 0, 1, 2]
    for part in [b"B\xfcro", b"end_header\n" + row("f", 35), vertices[2].rstrip(b"\n"), faces]:
        assert part in after.path.read_bytes()
    if len(set(list_lengths)) > 1:
        with pytest.raises(ValueError, match="cannot hold the list seen"):
            writer_for(after, tmp_path / "b.csv")


def test_the_colour_of_gaussian_splats(tmp_path):
    names = ["x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2"]
    properties = "".join(f"property float {name}\n" for name in names)
    text = f"ply\nformat ascii 1.0\nelement vertex 1\n{properties}end_header\n1 2 3 0 1 -9\n"
    color = read_points(written(tmp_path, "a.ply", text)).fields["color"]
    assert_allclose(color, [[0.5, 0.7820948, 0]], atol=1e-6)


def test_cloudcompare_finds_the_label_as_a_scalar_field(tmp_path):
    after = read_points(labelled(written(tmp_path, "a.ply", ply("ascii"))))
    assert_array_equal(after.columns["scalar_label"], after.columns["label"])
