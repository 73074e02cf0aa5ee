"""The shape measures of each point's neighbourhood."""

import numpy as np
from torch import Tensor

from ....shape_formulas import NUM_SHAPE_MEASURES, shape_from_moments
from ..runtime import as_array, kernel, run_threaded

_shape_from_moments = kernel(inline="always")(shape_from_moments)


def shape_measures(
    pos: Tensor, index: Tensor, mask: Tensor, k: int, radius: float, unit: float
) -> Tensor:
    out = pos.new_empty(len(pos), NUM_SHAPE_MEASURES)
    arrays = map(as_array, (pos, index, mask, out))
    run_threaded(_measure, len(pos), 50 * index.numel(), k, radius / unit, 1 / unit, *arrays)
    return out


@kernel(error_model="numpy", fastmath=True)
def _measure(
    start: int,
    stop: int,
    k: int,
    radius: float,
    per_unit: float,
    pos: np.ndarray,
    index: np.ndarray,
    mask: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        count = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
        for slot in range(index.shape[1]):
            if not mask[i, slot]:  # A search puts its padding last.
                break
            j = np.uint64(index[i, slot])
            a, b = (pos[j, 0] - pos[i, 0]) * per_unit, (pos[j, 1] - pos[i, 1]) * per_unit
            c = (pos[j, 2] - pos[i, 2]) * per_unit
            count, x, y, z = count + 1, x + a, y + b, z + c
            xx, yy, zz = xx + a * a, yy + b * b, zz + c * c
            xy, xz, yz = xy + a * b, xz + a * c, yz + b * c
        measures = _shape_from_moments((count, x, y, z, xx, yy, zz, xy, xz, yz), k, radius)
        for column in range(NUM_SHAPE_MEASURES):
            out[i, column] = measures[column]
