import numpy as np
import pytest

from dsp_plugins.data import GeneratedShapes
from dsp_plugins.data.shapes.unit_ball import belongs_to_object


@pytest.mark.parametrize("number", range(6))
@pytest.mark.parametrize(("count", "spread"), [(0, 0), (1, 0), (20, 0.01), (20, 0.5)])
def test_strays_are_left_out_and_the_object_is_kept(number, count, spread):
    xyz = GeneratedShapes()[number].pos.double().numpy()
    strays = np.random.default_rng(number).normal([0, 3, 0], spread, (count, 3))
    kept = belongs_to_object(np.vstack([xyz, strays]))
    assert kept[: len(xyz)].mean() > 0.995
    assert not kept[len(xyz) :].any()
