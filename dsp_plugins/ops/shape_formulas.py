"""The shape of a neighbourhood, from the moments of its points, without an eigendecomposition.

The function uses only arithmetic, so that it serves for tensors and, compiled, for single numbers.
"""

from typing import Any

NUM_SHAPE_MEASURES = 9
STEEPNESS, ROOT_OF_SPACING = 7, 8  # The columns of these two measures.


def shape_from_moments(moments: tuple[Any, ...], k: int, radius: float) -> tuple[Any, ...]:
    """Returns nine measures that do not change when the neighbourhood turns about z.

    ``moments`` holds the sums of 1, x, y, z, x², y², z², xy, xz and yz over the offsets to the
    neighbours, of which there are at most ``k`` within ``radius``. Lengths are in cells.
    """
    count, x, y, z, xx, yy, zz, xy, xz, yz = moments
    # A missing neighbour counts as one straight above the point, at the radius.
    missing = (k - count) * radius * radius
    squared_rise, squared_distance = zz + missing, xx + yy + zz + missing

    share = 1 / count
    x, y, z = x * share, y * share, z * share
    xx, yy, zz = xx * share - x * x, yy * share - y * y, zz * share - z * z
    xy, xz, yz = xy * share - x * y, xz * share - x * z, yz * share - y * z
    # A little thickness in every direction gives lines and single points a shape too.
    thickness = 1e-3 * (xx + yy + zz) + 1e-4
    scale = 1 / (xx + yy + zz + 3 * thickness)
    xx, yy, zz = (xx + thickness) * scale, (yy + thickness) * scale, (zz + thickness) * scale
    xy, xz, yz = xy * scale, xz * scale, yz * scale

    # On a surface, the covariance's adjugate is proportional to the outer product of the normal.
    adjugate_zz = xx * yy - xy * xy
    adjugate_trace = adjugate_zz + xx * zz - xz * xz + yy * zz - yz * yz
    determinant = zz * adjugate_zz - xx * yz * yz - yy * xz * xz + 2 * xy * xz * yz
    return (
        zz,  # The vertical share of the spread.
        2 * (xz * xz + yz * yz) ** 0.5,  # The tilt.
        3 * adjugate_trace,  # 0 on a line, 3/4 on a plane and 1 in a ball.
        adjugate_zz / adjugate_trace,  # 1 on a floor and 0 on a wall.
        3 * (determinant / adjugate_trace) ** 0.5,  # 0 on a surface and 1 in a ball.
        z * scale**0.5,  # How far the centroid is above the point,
        ((x * x + y * y) * scale) ** 0.5,  # and how far it is to the side.
        (squared_rise / (squared_distance + 1e-4)) ** 0.5,
        ((squared_distance / k) ** 0.5) ** 0.5,
    )
