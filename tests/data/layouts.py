"""Small data sets, written in the layouts of the real ones."""

import h5py
import numpy as np

from dsp_plugins.data.io import write_points

TETRAHEDRON = "OFF\n4 4 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 2 1\n3 0 1 3\n3 0 3 2\n3 1 2 3\n"


def write_modelnet(root, names):
    (root / "shape_names.txt").write_text("\n".join(names))
    for split in ("train", "test"):
        with h5py.File(root / f"ply_data_{split}0.h5", "w") as shard:
            shard["data"] = np.random.default_rng(0).normal(size=(3, 64, 3))
            shard["label"] = np.arange(3)


def write_cars(root, parts=(8, 9, 10, 11)):
    for split in ("train", "val", "test"):
        with h5py.File(root / f"ply_data_{split}0.h5", "w") as shard:
            shard["data"] = np.random.default_rng(0).normal(size=(2, 64, 3))
            shard["label"], shard["pid"] = np.full((2, 1), 3), np.resize(parts, (2, 64))


def room(seed=0, count=300, extent=(1.4, 1.2, 2.5)):
    """x y z r g b label, starting at the origin."""
    rng = np.random.default_rng(seed)
    xyz = (rng.random((count, 3)) * extent).round(3)
    return np.column_stack(
        [xyz - xyz.min(0), rng.integers(256, size=(count, 3)), np.arange(count) % 13]
    )


def write_rooms(root):
    for area in (1, 5):
        np.save(root / f"Area_{area}_office_1.npy", room(area))


def write_scan(path, table, label_field="label"):
    path.parent.mkdir(parents=True, exist_ok=True)
    small = table[:, 3:].astype(np.uint8)
    names = ["x", "y", "z", "red", "green", "blue", label_field]
    write_points(path, dict(zip(names, [*table[:, :3].T, *small.T], strict=True)))


def write_scans(root, label_field="label"):
    for number, split in enumerate(("train", "val")):
        table = room(number)
        table[:, 6] %= 3
        write_scan(root / split / "scan.ply", table, label_field)


def write_shapes(root, layout="{split}/{name}"):
    for split in ("train", "val"):
        chairs, tables = (root / layout.format(split=split, name=n) for n in ("chair", "table"))
        write_scan(chairs / f"{split}.ply", room())
        tables.mkdir(parents=True, exist_ok=True)
        (tables / f"{split}.off").write_text(TETRAHEDRON)


def write_dataset_for(dataset, root):
    """Writes what a data set's config wants to read, and returns the options that point at it."""
    if dataset["type"].startswith("Generated"):
        return {"size": 2} | ({"blocks_per_epoch": 3} if "Rooms" in dataset["type"] else {})
    if dataset["type"] == "SceneCrops":
        write_scans(root, dataset["label_field"])
        return {"data_root": str(root), "crops_per_epoch": 3}
    if dataset["type"] == "ModelNet":
        write_modelnet(root, dataset.get("classes") or [f"class{n}" for n in range(40)])
    else:
        {
            "ShapeNetPart": write_cars,
            "S3DIS": write_rooms,
            "SceneFolder": write_scans,
            "ShapeFolder": write_shapes,
        }[dataset["type"]](root)
    return {"data_root": str(root)}
