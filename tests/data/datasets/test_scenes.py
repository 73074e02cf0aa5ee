import numpy as np
import pytest
import torch
from torch.testing import assert_close

from dsp_plugins.data import S3DIS, Preprocessing, Scene
from tests.data.layouts import room, write_rooms


def save_room(root, table):
    np.save(root / "Area_1_office_1.npy", table)


def test_a_block_has_the_papers_nine_channels(tmp_path):
    table = room(extent=(4, 3, 2.5), count=5000)
    save_room(tmp_path, table + np.array([600_000, -50, 100, 0, 0, 0, 0]))
    for block in list(S3DIS(tmp_path, num_points=64, blocks_per_epoch=5)):
        xyz = block.x[:, 3:].double().numpy() * table[:, :3].max(0)
        rows = np.abs(xyz[:, None] - table[:, :3]).sum(2).argmin(1)
        source = torch.from_numpy(table[rows]).float()
        assert len(set(rows)) == 64
        assert block.pos[:, :2].abs().max() <= 0.5 + 1e-6
        assert_close(block.pos - block.pos[0], source[:, :3] - source[0, :3])
        assert_close(block.pos[:, 2], source[:, 2])
        assert_close(block.x[:, :3], source[:, 3:6] / 255)
        assert block.label.tolist() == source[:, 6].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_a_block_holds_exactly_the_points_around_its_centre(seed):
    xyz = room(seed, 2000, (5, 3, 1))[:, :3]
    scene = Scene(xyz, {}, Preprocessing(64, block_size=0.7))
    for centre in scene.xyz[:20, :2]:
        inside = (np.abs(scene.xyz[:, :2] - centre) <= 0.35).all(1)
        assert sorted(scene.rows_around(centre)) == np.flatnonzero(inside).tolist()


def test_the_test_area_is_held_out_whole(tmp_path):
    write_rooms(tmp_path)
    (scene,) = S3DIS(tmp_path, "test")
    assert (scene.name, len(scene)) == ("Area_5_office_1", 300)
    assert [scene.name for scene in S3DIS(tmp_path, num_points=64).scenes] == ["Area_1_office_1"]
    with pytest.raises(ValueError, match="test_area=2 leaves no room"):
        S3DIS(tmp_path, "test", test_area=2)


@pytest.mark.parametrize("shift", [0, -7])
def test_a_flat_floor_has_finite_features(tmp_path, shift):
    save_room(tmp_path, room(extent=(1, 1, 0)) + np.array([shift] * 3 + [0] * 4))
    assert S3DIS(tmp_path, num_points=64)[0].x.isfinite().all()


def test_unknown_labels_are_reported_and_can_be_mapped(tmp_path):
    table = room()
    table[:, 6] = np.resize([2, 6, 9, -1, 255], 300)
    save_room(tmp_path, table)
    with pytest.raises(ValueError, match=r"office_1.npy: .*-1 \(60 points\), 255 .*label_map"):
        S3DIS(tmp_path)
    label_map = {2: "floor", 6: "table", 9: "table", -1: None, 255: None}
    (scene,) = S3DIS(tmp_path, num_points=64, label_map=label_map).scenes
    assert scene.label[:5].tolist() == [1, 7, 7, -1, -1]


def test_a_sparse_scan_gets_advice_on_the_block_size(tmp_path):
    save_room(tmp_path, room(count=200, extent=(50, 50, 3)))
    with pytest.raises(ValueError, match=r"typically holds 1 points.*Try block_size=64"):
        S3DIS(tmp_path)
    with pytest.warns(UserWarning, match="Try block_size"):
        sparse = S3DIS(tmp_path, block_size=15)
    assert 0 < len(sparse[0].pos) < 200


def test_raw_rooms_with_control_bytes_and_stairs(tmp_path):
    folder = tmp_path / "raw/Area_5/hallway_6/Annotations"
    folder.mkdir(parents=True)
    ceiling = b"0 0 3 9 9 9\n1 0 3 185\x10187 182\n2 0 3.1\x1000 9 9 9\n"
    (folder / "ceiling_1.txt").write_bytes(ceiling)
    (folder / "stairs_1.txt").write_text("1 1 1 9 9 9\r\n")

    with pytest.warns(UserWarning, match="control byte") as caught:
        (scene,) = S3DIS(tmp_path / "raw", "test", cache_dir=tmp_path / "cache")

    assert "ceiling_1.txt, line 2" in str(caught[0].message)
    assert "ceiling_1.txt, line 3" in str(caught[1].message)
    assert scene.label.tolist() == [0, 0, 0, 12]
    assert scene.features["color"].values[1].tolist() == [185, 187, 182]
    assert (folder / "ceiling_1.txt").read_bytes() == ceiling


@pytest.mark.real_data
def test_the_real_rooms(data_root):
    assert len(S3DIS(data_root / "s3dis_area6", "test")) == 6
    assert S3DIS(data_root / "s3dis_area6")[0].x.size(1) == 6
