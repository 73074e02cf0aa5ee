"""Small data sets, written in the layouts of the real ones."""

import h5py
import numpy as np


def write_modelnet(root, names):
    (root / "shape_names.txt").write_text("\n".join(names))
    for split in ("train", "test"):
        with h5py.File(root / f"ply_data_{split}0.h5", "w") as shard:
            shard["data"] = np.random.default_rng(0).normal(size=(3, 64, 3))
            shard["label"] = np.arange(3)


def write_dataset_for(dataset, root):
    """Writes what a data set's config wants to read, and returns the options that point at it."""
    if dataset["type"] == "ModelNet":
        write_modelnet(root, dataset.get("classes") or [f"class{n}" for n in range(40)])
        return {"data_root": str(root)}
    return {"size": 3}
