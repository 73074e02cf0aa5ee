import numpy as np
import pytest

from dsp_plugins.data import SceneFolder, ShapeFolder
from tests.data.layouts import room, write_scan, write_shapes

OPTIONS = {"classes": [f"class{n}" for n in range(13)], "num_points": 64}


def test_a_flat_folder_holds_out_every_fifth_scan(tmp_path):
    for number in range(7):
        write_scan(tmp_path / f"{number}.ply", room(number))
    (tmp_path / "README.txt").write_text("Scans of my flat.")
    train, val = (SceneFolder(tmp_path, split, **OPTIONS) for split in ("train", "val"))
    assert [scene.name for scene in train.scenes] == list("12346")
    assert [scene.name for scene in val] == list("05")


def test_predictions_beside_a_scan_are_not_taken_for_the_truth(tmp_path):
    for name in ("train/a", "val/b", "val/b_labelled", "val/c_labelled"):
        write_scan(tmp_path / f"{name}.ply", room())
    with pytest.warns(UserWarning, match="b_labelled.ply"):
        assert [scene.name for scene in SceneFolder(tmp_path, "val", **OPTIONS)] == [
            "b",
            "c_labelled",
        ]


def test_rows_that_are_not_finite_are_left_out_with_their_labels(tmp_path):
    table = room()
    table[1, 0] = np.nan
    write_scan(tmp_path / "a.ply", table)
    (scene,) = SceneFolder(tmp_path, "val", features=["color"], **OPTIONS)
    assert scene.label[:3].tolist() == [0, 2, 3]
    assert scene.features["color"].values[1].tolist() == table[2, 3:6].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_field": "class"}, "a.ply: has no field 'class', only xyz, label, color"),
        ({"features": ["normal"]}, "a.ply: The model needs normal"),
        ({"features": ["label"]}, "cannot be a feature too"),
        ({"classes": ["a", "b"]}, r"a.ply: has labels of no class: 2 \(23 points\)"),
        ({"label_map": {0: "flor"}}, "'flor', which is not among the classes"),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    write_scan(tmp_path / "a.ply", room())
    with pytest.raises(ValueError, match=message):
        SceneFolder(tmp_path, "val", **OPTIONS | options)


@pytest.mark.parametrize("layout", ["{split}/{name}", "{name}/{split}", "{name}"])
def test_shapes_in_a_folder_for_each_class(tmp_path, layout):
    write_shapes(tmp_path, layout)
    train, val = (ShapeFolder(tmp_path, split, num_points=32) for split in ("train", "val"))
    assert train.classes == val.classes == ("chair", "table")
    assert [int(shape.label) for shape in (*train, *val)] == [0, 1, 0, 1]
    assert {shape.pos.shape for shape in (*train, *val)} == {(32, 3)}
