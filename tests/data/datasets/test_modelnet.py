import h5py
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from dsp_plugins.data import ModelNet
from dsp_plugins.data.datasets import modelnet

NAMES = ["bed", "night_stand", "sofa"]
LABELS = {"train": [0, 1, 2, 1], "test": [2, 0]}
POINTS = np.random.default_rng(0).normal(size=(4, 40, 6)).astype(np.float32)
SQUARE = "OFF4 2 0\n0 0 0\n2 0 0\n2 2 0\n0 2 0\n3 0 1 2\n3 0 2 3\n"


def write_shards(root):
    (root / "shape_names.txt").write_text("\n".join(NAMES))
    for split, labels in LABELS.items():
        with h5py.File(root / f"ply_data_{split}0.h5", "w") as shard:
            shard["data"], shard["normal"] = np.split(POINTS[: len(labels)], 2, 2)
            shard["label"] = np.uint8(labels)[:, None]
        (root / f"{split}_files.txt").write_text(f"data/elsewhere/ply_data_{split}0.h5\r\n")


def write_resampled(root):
    (root / "modelnet40_shape_names.txt").write_text("\n".join(NAMES))
    for split, labels in LABELS.items():
        shapes = [f"{NAMES[label]}_{split}{number}" for number, label in enumerate(labels)]
        (root / f"modelnet40_{split}.txt").write_text("\n".join(shapes))
        for shape, label, points in zip(shapes, labels, POINTS, strict=False):
            (root / NAMES[label]).mkdir(exist_ok=True)
            np.savetxt(root / NAMES[label] / f"{shape}.txt", points, delimiter=",")


def write_meshes(root):
    for split, labels in LABELS.items():
        for number, label in enumerate(labels):
            folder = root / NAMES[label] / split
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.off").write_text(SQUARE)
            (folder / f"._{number}.off").write_bytes(b"\0\5\26\7")


@pytest.mark.parametrize("write", [write_shards, write_resampled])
def test_point_layouts(tmp_path, write):
    write(tmp_path)
    data = ModelNet(tmp_path, num_points=32, normals=True)
    first = torch.from_numpy(POINTS[0, :32])
    centred = first[:, :3] - first[:, :3].mean(0)
    assert data.classes == tuple(NAMES)
    assert [int(sample.label) for sample in data] == LABELS["train"]
    assert_close(data[0].pos, centred / centred.norm(dim=1).max())
    assert_close(data[0].x, first[:, 3:])
    with pytest.raises(ValueError, match="has 40 points a shape, fewer than num_points=64"):
        ModelNet(tmp_path, num_points=64)


@pytest.mark.parametrize("write", [write_shards, write_resampled, write_meshes])
def test_a_slice_of_the_classes(tmp_path, write):
    write(tmp_path)
    options = {"num_points": 32, "cache_dir": tmp_path / "cache"}
    data = ModelNet(tmp_path, classes=["sofa", "night_stand"], **options)
    assert sorted(data.labels.tolist()) == [0, 1, 1]
    assert sorted(ModelNet(tmp_path, "test", **options).labels.tolist()) == [0, 2]
    with pytest.raises(ValueError, match=r"cannot select \['piano'\].*bed, night_stand"):
        ModelNet(tmp_path, classes=["piano"], **options)


def test_meshes_are_sampled_once_and_again_when_they_change(tmp_path, monkeypatch):
    write_meshes(tmp_path)
    read, read_off = [], modelnet.read_off
    monkeypatch.setattr(modelnet, "read_off", lambda path: read.append(path) or read_off(path))
    first, second = (ModelNet(tmp_path, normals=True, cache_dir=tmp_path / "c") for _ in range(2))
    assert len(read) == 4
    assert torch.equal(first.pos, second.pos)
    assert first[0].x.unique(dim=0).tolist() == [[0, 0, 1]]

    (tmp_path / "bed/train/0.off").write_text(SQUARE[:-8])
    with pytest.raises(ValueError, match=r"bed/train/0.off: is cut off"):
        ModelNet(tmp_path, cache_dir=tmp_path / "c")


def test_a_missing_data_set_says_what_is_expected_where(tmp_path):
    with pytest.raises(ValueError, match=r"(?s)nowhere does not exist.*\.h5.*\.off.*--data-root"):
        ModelNet(tmp_path / "nowhere")


def test_faulty_shards_are_named(tmp_path):
    write_shards(tmp_path)
    with h5py.File(tmp_path / "ply_data_test0.h5", "r+") as shard:
        shard["label"][0] = 255
    with pytest.raises(ValueError, match=r"test0.h5: has the label 255"):
        ModelNet(tmp_path, "test", num_points=8)
    (tmp_path / "train_files.txt").write_text("ply_data_train0.h5\nply_data_train1.h5")
    with pytest.raises(ValueError, match=r"train1.h5: there is no such file"):
        ModelNet(tmp_path, num_points=8)
    (tmp_path / "ply_data_train1.h5").write_bytes(b"half a download")
    with pytest.raises(ValueError, match=r"train1.h5: cannot be read as an HDF5"):
        ModelNet(tmp_path, num_points=8)


@pytest.mark.real_data
def test_the_real_test_split(data_root):
    data = ModelNet(data_root / "modelnet40_hdf5", "test")
    assert (len(data), len(data.classes), data[0].pos.shape) == (2468, 40, (1024, 3))


@pytest.mark.parametrize("classes", [None, ["bed"], ["bottle"]])
def test_a_copy_with_y_up_gives_the_same_shapes(tmp_path, classes):
    upright = POINTS[:, :, :3] * np.float32([[[2, 3, 1]], [[1, 1, 4]]] * 2)
    copies = []
    for clouds in (upright, upright[:, :, [0, 2, 1]] * np.float32([1, 1, -1])):
        (tmp_path / "shape_names.txt").write_text("bed\nbottle")
        with h5py.File(tmp_path / "ply_data_test0.h5", "w") as shard:
            shard["data"], shard["normal"], shard["label"] = clouds, clouds, [0, 1, 0, 1]
        copies.append(ModelNet(tmp_path, "test", num_points=40, classes=classes, normals=True))
    assert_close((copies[1].pos, copies[1].x), (copies[0].pos, copies[0].x))
