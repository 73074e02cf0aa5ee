"""Text as people and their tools save it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins.data import read_points
from dsp_plugins.data.io import write_points
from dsp_plugins.data.io.table import read_table

from .samples import ADDED, COLOR, TRUTH, XYZ, labelled, written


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


@pytest.mark.parametrize(
    "text",
    [
        "Id Easting Northing Height\n1 1.5 2 3\n2 4 5 6\n",
        "Point,Northing,Easting,Elevation,Code\nA,2,1.5,3,TREE #4\nB,5,4,6,\n",
        "x,y,z,note\n1.5,2,3,\n4,5,6,a note\n",
        "# id X (m) Y (m) Z (m)\n7 1.5 2 3\n9 4 5 6\n",
        "height;x_mm;y_mm;z_mm\n9;1500;2000;3000\n9;4000;5000;6000\n",
        ",POINT_X,POINT_Y,POINT_Z,lon,lat\n0,1.5,2,3,8,47\n1,4,5,6,8,47\n",
        "B\xfcro\nx y z\n1.5 2 3\n4 5 6\n",
    ],
)
def test_the_header_says_where_the_positions_are(tmp_path, text):
    path = written(tmp_path, "a.txt", text.encode("latin-1"))
    after = read_points(labelled(path))
    assert read_points(path).xyz.tolist() == after.xyz.tolist() == [[1.5, 2, 3], [4, 5, 6]]
    assert after.fields["label"].tolist() == [-1, 0]
    for old, new in zip(
        path.read_bytes().splitlines(), after.path.read_bytes().splitlines(), strict=True
    ):
        assert new.replace(b'"', b"").startswith(old)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Nr Rechts Hoch Hoehe\n1 1.5 2 3\n", "has the columns Nr, Rechts"),
        ("".join(f"{n} 1.5 2.5 {n}\n" for n in range(9)), "looks like point numbers"),
        ("id,x,y,z,note\nA,n/a,2,3,oak\nB,4,5,6,ash\n", "line 2: expected 3 numbers"),
        ("id,x,y,z\nA,1,2,3\nB,4,5,6\nTotal,5,7,9\n", "line 4: is a summary"),
        ("1,5;2;3\n1.096;2;3\n", "thousands separators"),
        ("lat lon alt\n47.4 8.5 400\n", "degrees of longitude"),
        ('x,y,z,note\n1,2,3,"two\nlines"\n', "spans lines"),
    ],
)
def test_doubtful_positions_are_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_points(written(tmp_path, "a.txt", text))


UNNAMED = ["column_4", "column_5", "column_6"]


@pytest.mark.parametrize(
    ("name", "rest", "fields"),
    [
        ("a.xyz", [COLOR], ["color"]),
        ("a.xyz", [COLOR / 255], ["color"]),
        ("a.xyz", [COLOR.astype(int) * 256], ["color"]),
        ("a.txt", [np.eye(3)[TRUTH], COLOR], ["color", "normal"]),
        ("a.txt", [COLOR, TRUTH], ["color", "label"]),
        ("a.pts", [TRUTH, COLOR], ["color", "intensity"]),
        ("a.txt", [COLOR[:, 0] * -8.0, COLOR], ["color", "intensity"]),
        ("a.txt", [TRUTH, COLOR], [*UNNAMED, "column_7"]),
        ("a.txt", [TRUTH], ["column_4"]),
        ("a.xyz", [COLOR[:, 0], TRUTH + 1, TRUTH + 2], UNNAMED),
        ("a.xyz", [COLOR[:, 0] / 255, TRUTH > 0, TRUTH > 1], UNNAMED),
        ("a.xyz", [COLOR[:, 0], TRUTH + 1, TRUTH + 2, TRUTH], [*UNNAMED, "column_7"]),
    ],
)
def test_unnamed_columns_are_named_only_beyond_doubt(tmp_path, name, rest, fields):
    np.savetxt(tmp_path / name, np.column_stack([XYZ, *rest]))
    assert sorted(read_points(tmp_path / name).fields) == fields


@pytest.mark.parametrize(("names", "color"), [("R G B", COLOR), ("Rf Gf Bf", COLOR / 255)])
def test_cloudcompare_colours(tmp_path, names, color):
    np.savetxt(tmp_path / "a.asc", np.c_[XYZ, color], header=f"X Y Z {names}", comments="//")
    assert_array_equal(read_points(tmp_path / "a.asc").fields["color"], color)


def test_pts_with_several_blocks_keeps_them(tmp_path):
    path = written(tmp_path, "a.pts", "1\n1 2 3 -900 4 5 6\n2\n7 8 9 80 1 2 3\n0 0 1 -5 9 9 9\n")
    after = read_points(labelled(path))
    assert after.fields["intensity"].tolist() == [-900, 80, -5]
    assert after.fields["color"].tolist() == [[4, 5, 6], [1, 2, 3], [9, 9, 9]]
    assert after.path.read_text().splitlines()[0:3:2] == ["1", "2"]


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".pts"])
def test_any_column_name_reads_back_and_stays_text(tmp_path, suffix):
    columns = dict(
        zip(["x", "y", "z", "pulse width", "a,b", "=1+1"], [*XYZ.T, *COLOR.T], strict=True)
    )
    write_points(tmp_path / f"a{suffix}", columns)
    after = read_points(labelled(tmp_path / f"a{suffix}"))
    assert list(after.columns) == [*columns, *ADDED]
    assert after.path.read_text().count("'=1+1") == 1
    assert after.path.read_text().startswith("80\n" if suffix == ".pts" else "x")


def test_a_copy_has_decimal_commas_only_if_the_source_has(tmp_path):
    for rows, mark in [("1 2 3\n4.5 5 6\n", "."), ("1 2 3\n4,5 5 6\n", ",")]:
        out = labelled(written(tmp_path, "a.xyz", rows), confidence=np.float32([0.5, 0.25]))
        assert out.read_text().startswith(f"1 2 3 0{mark}5\n")
        assert_allclose(read_points(out).xyz[1], [4.5, 5, 6])
