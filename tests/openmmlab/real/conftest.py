"""Tests against mmdet3d itself. They fail, and do not skip, where it is missing."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.data.layouts import room


def source_rooms():
    """A corner of two real rooms where there are any, and else random ones."""
    if not os.environ.get("DSP_DATA"):
        return [room(seed, 2000, (1.6, 1.4, 2.5)) for seed in range(2)]
    paths = sorted(Path(os.environ["DSP_DATA"], "s3dis_area6/val").glob("*.npy"))[:2]
    return [table[(table[:, :2] < 1.5).all(1)][::4] for table in map(np.load, paths)]


def write_prepared_s3dis(root, areas):
    """Writes the rooms of each area as mmdet3d's ``create_data.py`` leaves them."""
    for folder in ("points", "semantic_mask", "seg_info"):
        (root / folder).mkdir(parents=True)
    for area, tables in areas.items():
        infos = []
        for number, table in enumerate(tables):
            name = f"Area_{area}_{number}.bin"
            table[:, :6].astype(np.float32).tofile(root / "points" / name)
            table[:, 6].astype(np.int64).tofile(root / "semantic_mask" / name)
            points = {"lidar_path": name, "num_pts_feats": 6}
            infos.append({"lidar_points": points, "pts_semantic_mask_path": name})
        contents = pickle.dumps({"metainfo": {}, "data_list": infos})
        (root / f"s3dis_infos_Area_{area}.pkl").write_bytes(contents)
        np.save(root / f"seg_info/Area_{area}_resampled_scene_idxs.npy", np.arange(len(infos)))


@pytest.fixture
def project(tmp_path):
    """A working folder with S3DIS where mmdet3d's configs look for it."""
    train, test = source_rooms()
    areas = {area: [test if area == 5 else train] for area in range(1, 7)}
    write_prepared_s3dis(tmp_path / "data/s3dis", areas)
    return tmp_path
