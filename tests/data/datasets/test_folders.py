import json

import numpy as np
import pytest

from dsp_plugins.data import Preprocessing, Scene, SceneFolder, ShapeFolder
from dsp_plugins.data.labels import class_codes
from tests.data.layouts import room, write_scan, write_shapes
from tests.data.scans import box_room, colors, with_y_up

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


def write_npz(path, xyz, **fields):
    path.parent.mkdir(exist_ok=True)
    np.savez(path, xyz=xyz, **{"label": np.zeros(len(xyz), np.uint8)} | fields)


def test_one_scale_of_intensity_serves_every_file_and_split(tmp_path):
    xyz, intensity = (
        box_room(density=20),
        np.resize(np.uint16([200, 100]), len(box_room(density=20))),
    )
    for name, peak in (("train/a", 250), ("train/b", 260), ("val/c", 60_000)):
        intensity[-1] = peak
        write_npz(tmp_path / f"{name}.npz", xyz, intensity=intensity)
    train, val = (
        SceneFolder(tmp_path, split, features=["intensity"], **OPTIONS)
        for split in ("train", "val")
    )
    assert train.preprocessing.full_scales == (("intensity", 200),)
    for scene in (*train.scenes, *val.scenes):
        assert scene.features["intensity"].at(slice(2)).tolist() == [[1], [0.5]]


def test_files_are_converted_and_the_record_says_from_what(tmp_path):
    xyz = box_room(density=20).round(3)
    write_npz(tmp_path / "train/a.npz", 1000 * with_y_up(xyz))
    scans = SceneFolder(tmp_path, unit="mm", up="y", **OPTIONS)
    np.testing.assert_allclose(scans.scenes[0].xyz, xyz - xyz.min(0), atol=1e-5)
    record = scans.preprocessing
    assert (record.unit, record.up) == ("mm", "y")
    assert record.scan_range.greatest.height == pytest.approx(2.8, abs=0.2)
    assert Preprocessing.from_plain(json.loads(json.dumps(record.to_plain()))) == record


def test_a_scan_in_another_unit_is_refused_in_either_split(tmp_path):
    xyz = box_room(density=20)
    write_npz(tmp_path / "train/a.npz", xyz)
    write_npz(tmp_path / "val/b.npz", 100 * xyz)
    with pytest.raises(ValueError, match=r"b\.npz: .*--unit cm"):
        SceneFolder(tmp_path, "val", **OPTIONS).prepare_as(
            SceneFolder(tmp_path, **OPTIONS).preprocessing
        )
    write_npz(tmp_path / "train/c.npz", 1000 * xyz)
    with pytest.raises(ValueError, match=r"points of c .*another unit"):
        SceneFolder(tmp_path, **OPTIONS)


def test_empty_tiles_nan_labels_and_withheld_points_are_left_out(tmp_path):
    xyz = room()[:, :3]
    write_npz(tmp_path / "train/empty.npz", xyz[:0])
    write_npz(
        tmp_path / "train/a.npz",
        xyz,
        label=np.resize([1, np.nan, 99], 300),
        withheld=np.arange(300) % 3 == 2,
    )
    with pytest.warns(UserWarning, match=r"empty\.npz, which has no points"):
        (scene,) = SceneFolder(tmp_path, **OPTIONS).scenes
    assert scene.label.tolist() == [1, -1] * 100


def test_each_class_is_written_as_the_first_of_its_codes():
    label_map = {2: "ground", 5: "tree", 3: "tree", 0: None, 6: "roof"}
    assert class_codes(["roof", "tree", "ground", "other"], label_map) == (6, 5, 2, 1)


def test_a_feature_that_no_training_scan_had_is_never_shown_to_the_network(tmp_path):
    xyz = box_room(density=20)
    write_npz(tmp_path / "train/a.npz", xyz, color=np.zeros(xyz.shape, np.uint8))
    write_npz(tmp_path / "val/b.npz", xyz, color=colors(len(xyz)))
    train, val = (
        SceneFolder(tmp_path, split, features=["color"], **OPTIONS) for split in ("train", "val")
    )
    val.prepare_as(train.preprocessing)
    for scene in (val[0], Scene.of(xyz, {"color": colors(len(xyz))}, train.preprocessing)):
        assert not scene.features["color"].at(slice(None)).any()
