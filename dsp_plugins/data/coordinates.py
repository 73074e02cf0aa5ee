"""From a file's unit and up axis to those of every network: metres, with z up."""

from collections.abc import Mapping

import numpy as np

from ..errors import check_choice

METRES_PER_UNIT = {
    "m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0,
    "ft": 0.3048, "us-ft": 1200 / 3937, "in": 0.0254,
}  # fmt: skip
# For each up axis, the file's axes that become x, y and z, and their signs. All are rotations.
_ROTATIONS = {
    "z": ([0, 1, 2], [1, 1, 1]), "-z": ([0, 1, 2], [1, -1, -1]),
    "y": ([0, 2, 1], [1, -1, 1]), "-y": ([0, 2, 1], [1, 1, -1]),
    "x": ([2, 1, 0], [-1, 1, 1]), "-x": ([2, 1, 0], [1, 1, -1]),
}  # fmt: skip


def check_unit_and_up(unit: str, up: str) -> None:
    check_choice("unit", unit, METRES_PER_UNIT)
    check_choice("up", up, _ROTATIONS)


def turn_upright(vectors: np.ndarray, up: str) -> np.ndarray:
    """Rotates (..., 3) positions or normals so that the axis ``up`` becomes z."""
    if up == "z":
        return vectors
    axes, signs = _ROTATIONS[up]
    return vectors[..., axes] * np.array(signs, np.int8)


def to_metres_with_z_up(
    xyz: np.ndarray, fields: Mapping[str, np.ndarray], unit: str, up: str
) -> tuple[np.ndarray, Mapping[str, np.ndarray]]:
    """Converts (N, 3) positions, and turns any normals among ``fields`` with them."""
    check_unit_and_up(unit, up)
    if "normal" in fields and np.shape(fields["normal"])[-1] == 3:
        fields = {**fields, "normal": turn_upright(fields["normal"], up)}
    return turn_upright(xyz if unit == "m" else xyz * METRES_PER_UNIT[unit], up), fields
