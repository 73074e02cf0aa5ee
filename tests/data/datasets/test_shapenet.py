import json

import numpy as np
import pytest
import torch

from dsp_plugins.data import ShapeNetPart
from tests.data.layouts import write_cars

CAR, TABLE = "02958343", "04379243"
POINTS = np.random.default_rng(0).normal(size=(20, 6))


def write_text_files(root, with_normals):
    (root / "train_test_split").mkdir(parents=True)
    shapes = [f"shape_data/{CAR}/a", f"shape_data/{TABLE}/b"]
    for split in ("train", "val"):
        (root / f"train_test_split/shuffled_{split}_file_list.json").write_text(json.dumps(shapes))
    for synset, name, first in ((CAR, "a", 8), (TABLE, "b", 47)):
        for folder in ("points", "points_label"):
            (root / synset / folder).mkdir(parents=True)
        parts = np.arange(20) % 3
        if with_normals:
            np.savetxt(root / synset / f"{name}.txt", np.column_stack([POINTS, first + parts]))
        else:
            np.savetxt(root / synset / f"points/{name}.pts", POINTS[:, :3])
            np.savetxt(root / synset / f"points_label/{name}.seg", 1 + parts, "%d")


@pytest.mark.parametrize("with_normals", [False, True])
def test_one_category_keeps_its_global_numbers(tmp_path, with_normals):
    write_text_files(tmp_path / "unpacked", with_normals)
    (table,) = ShapeNetPart(tmp_path, categories=["table"], normals=with_normals)
    assert (table.category, table.label.unique().tolist()) == (15, [47, 48, 49])
    assert table.x.shape == (20, 3 * with_normals)


def test_shards_and_the_choice_of_points(tmp_path):
    write_cars(tmp_path)
    train, test = (ShapeNetPart(tmp_path, split, num_points=16) for split in ("trainval", "test"))
    assert (len(train), len(test), len(train.classes), train.classes[8]) == (4, 2, 50, "car_0")
    assert torch.equal(test[0].pos, test[0].pos)
    assert not torch.equal(train[0].pos, train[0].pos)


def test_a_part_of_another_category_is_named(tmp_path):
    write_cars(tmp_path, parts=(8, 255))
    with pytest.raises(ValueError, match=r"train0.h5: has the part 255, but those of a car are 8"):
        ShapeNetPart(tmp_path)


@pytest.mark.real_data
def test_the_real_samples(data_root):
    shapes = ShapeNetPart(data_root / "shapenet_part_pts_sample")
    assert [shape.category for shape in shapes] == list(range(16))
    with pytest.warns(UserWarning, match="1 listed shapes are missing"):
        assert len(ShapeNetPart(data_root / "shapenet_part_normal_sample", normals=True)) == 2
    assert len(ShapeNetPart(data_root / "shapenet_part_cars_hdf5", "test")) == 30
