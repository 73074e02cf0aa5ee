"""NumPy files, raw floats, E57, and labels in side files."""

import numpy as np
import pye57
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins.data import read_points
from dsp_plugins.data.io import point_files

from .samples import ADDED, COLOR, TRUTH, XYZ, labelled


@pytest.mark.parametrize("width", [3, 5, 6, 8, 12, 16])
def test_a_raw_file_is_never_reshaped_silently(tmp_path, width):
    table = np.random.default_rng(0).random((600, width), np.float32)
    table[:, :3] = 4 * table[:, :3] - 1
    table.tofile(tmp_path / "scan.bin")
    with pytest.raises(ValueError, match=r"scan\.bin: is not rows of .*--columns"):
        read_points(tmp_path / "scan.bin")
    names = ["x", "y", "z", *map(str, range(3, width))]
    assert_array_equal(read_points(tmp_path / "scan.bin", names).xyz, table[:, :3])


def test_channels_first(tmp_path):
    np.save(tmp_path / "a.npy", np.c_[XYZ, COLOR].T)
    np.savez(tmp_path / "a.npz", xyz=XYZ.T, rgb=COLOR.T)
    for name in ("a.npy", "a.npz"):
        assert_array_equal(read_points(tmp_path / name).xyz, XYZ)
        assert_array_equal(read_points(tmp_path / name).fields["color"], COLOR)
    assert_array_equal(np.load(labelled(tmp_path / "a.npy"))[6], ADDED["label"])
    np.save(tmp_path / "a.npy", XYZ[:6].T)
    with pytest.raises(ValueError, match="could be 3 points or 6"):
        read_points(tmp_path / "a.npy")
    assert_array_equal(read_points(tmp_path / "a.npy", ["x", "y", "z"]).xyz, XYZ[:6])


def test_an_archive_that_expands_beyond_reason_is_refused(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", xyz=np.zeros((3_000_000, 3), np.float32))
    with pytest.raises(ValueError, match="expands from"):
        read_points(tmp_path / "a.npz")


def test_e57_scans_are_placed_by_their_poses(tmp_path):
    scan = {"cartesianX": np.array([1.0, 2]), "cartesianY": np.zeros(2), "cartesianZ": np.ones(2)}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(scan | {"cartesianInvalidState": np.int8([0, 1])})
        quarter_turn = np.array([1, 0, 0, 1]) / np.sqrt(2)
        scan["intensity"] = np.float32([0.25, 0.5])
        file.write_scan_raw(scan, rotation=quarter_turn, translation=np.array([10.0, 0, 0]))
    points = read_points(labelled(tmp_path / "a.e57", ".ply"))
    assert_allclose(points.xyz, [[1, 0, 1], [np.nan] * 3, [10, 1, 1], [10, 2, 1]], atol=1e-6)
    assert_array_equal(points.fields["intensity"], [np.nan, np.nan, 0.25, 0.5])
    assert points.fields["scan"].tolist() == [0, 0, 1, 1]
    assert points.states_unit


def test_labels_in_side_files(tmp_path):
    for folder in ("kitti/velodyne", "kitti/labels", "room"):
        (tmp_path / folder).mkdir(parents=True)
    np.float32(np.c_[XYZ - XYZ[0], TRUTH / 2]).tofile(tmp_path / "kitti/velodyne/0.bin")
    (TRUTH.astype("<u4") + (5 << 16)).tofile(tmp_path / "kitti/labels/0.label")
    np.savetxt(tmp_path / "square.txt", XYZ)
    np.savetxt(tmp_path / "square.labels", TRUTH, "%d")
    arrays = {"coord": XYZ, "color": COLOR, "strength": COLOR[:, :1], "segment": TRUTH[:, None]}
    for name, values in arrays.items():
        np.save(tmp_path / "room" / name, values)

    scans = point_files(tmp_path, "**/*")
    assert [scan.name for scan in scans] == ["0.bin", "room", "square.txt"]
    for scan in [*scans, tmp_path / "room/coord.npy"]:
        assert_array_equal(read_points(scan).fields["label"], TRUTH)
    assert sorted(read_points(tmp_path / "room").fields) == ["color", "intensity", "label"]

    np.savetxt(tmp_path / "square.labels", TRUTH[1:], "%d")
    with pytest.raises(ValueError, match=r"square\.labels: has 79 labels for 80 points"):
        read_points(tmp_path / "square.txt")
