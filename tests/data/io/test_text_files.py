import numpy as np
import pytest

from dsp_plugins.data.io.mesh import read_off
from dsp_plugins.data.io.table import read_table
from dsp_plugins.data.shapes.surface import sample_surface
from dsp_plugins.files import atomic_write

CUBE_SIDE = "OFF\n# a comment\n4 1 0\n0 0 0\n1 0 0\n1 1 0 # another\n0 1 0\n4 0 1 2 3\n"


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 -3\n4 5e-1 6\n",
        "1.5,2,-3\r\n4,0.5,6",
        "\ufeff1.5, 2, -3\n\n4, .5, 6\n,,\n",
        "1.5;2;-3;\n4;0.5;6;\n",
        "1,5;2;-3\n4;0,5;6\n",
        "1,5\t2\t-3\n4\t0,5\t6\n",
        "1,5 2,0 -3,0\n4 0,5 6\n",
        "  1.5\t2   -3\n4 0.5 6\n",
        'A scan\n"x","y","z"\n"1.5","2","-3"\n"4","0.5","6"\n',
        "Scan 3, floor 2, 2024\nx y z\n1.5 2 -3\n4 0.5 6\n",
        'x,y,name,z\nm,m,,m\n1.5,2,"a, b",-3\n4,0.5,c,6\n',
        "2\n1.5 2 -3\n# a remark\n4 0.5 6\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "points.txt").write_bytes(text.encode())
    assert read_table(tmp_path / "points.txt").values.tolist() == [[1.5, 2, -3], [4, 0.5, 6]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3\n\n4 5\n7 8 9\n", "line 3: expected 3 numbers but found '4 5'"),
        ("1 2 oops\n4 5 6\n", "line 1: expected 3 numbers"),
        ("x,y,z\nn/a,2,3\n4,5,6\n", "line 2: expected 3 numbers"),
        ("1,2,3\n#VALUE!,5,6\n", "line 2: expected 3 numbers"),
        ("x y z\n", "has no row of 3 or more numbers"),
    ],
)
def test_a_bad_row_is_quoted(tmp_path, text, message):
    (tmp_path / "points.txt").write_text(text)
    with pytest.raises(ValueError, match=f"points.txt.*{message}"):
        read_table(tmp_path / "points.txt")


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


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    def fail():
        with atomic_write(tmp_path / "kept") as partial:
            partial.write_text("half")
            raise OSError("disk full")

    (tmp_path / "kept").write_text("whole")
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]
