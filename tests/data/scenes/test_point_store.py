import numpy as np
import pytest

from dsp_plugins.data.scenes.point_store import PointStore


@pytest.mark.parametrize("seed", range(5))
def test_a_box_holds_exactly_its_points(tmp_path, seed):
    rng = np.random.default_rng(seed)
    xyz, numbers = rng.uniform(-20, 20, (3000, 3)), np.arange(3000)
    with (tmp_path / "store").open("w+b") as file:
        PointStore(file, 1).add(xyz=xyz[:7])  # Another store shares the file.
        store = PointStore(file, rng.uniform(0.5, 9))
        rows = np.concatenate(
            [store.add(xyz=xyz[part], number=part) for part in np.split(numbers, [0, 900, 2000])]
        )
        box = np.sort(rng.uniform(-25, 25, (2, 2)), 0) + np.array([[-2], [2]])
        found = list(store.within(box))
    inside = ((xyz[:, :2] >= box[0]) & (xyz[:, :2] < box[1])).all(1)
    assert (
        sorted(np.concatenate([records["number"] for _, records in found]))
        == numbers[inside].tolist()
    )
    assert all(np.array_equal(rows[records["number"]], stored) for stored, records in found)
    assert store.tiles()[1].sum() == 3000
