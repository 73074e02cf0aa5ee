"""Checks of the arguments that operators and layers share."""

import math
from collections.abc import Sequence

from torch import Tensor

from ..errors import InputError
from .execution import runs_eagerly_on_cpu
from .layout import Layout


def checked_layout(
    pos: Tensor, batch: Tensor | None, sizes: Sequence[int] | None, name: str = "pos"
) -> Layout:
    """Checks the shape and the values of ``pos``, and returns its layout.

    A caller who gives ``sizes`` asks for nothing to be read back, so values on an accelerator
    or under ``torch.compile`` then go unchecked.
    """
    if pos.dim() != 2 or not pos.size(1) or not pos.is_floating_point():
        raise InputError(
            f"{name} must be a floating-point tensor of shape (points, coordinates), but it is "
            f"{pos.dtype} of shape {tuple(pos.shape)}. Flatten a dense batch and pass batch=."
        )
    may_read = sizes is None or runs_eagerly_on_cpu(pos)
    # One pass with no temporary: the extremes are finite only if every value is.
    if may_read and len(pos) and not all(map(math.isfinite, pos.detach().aminmax())):
        bad_rows = (~pos.isfinite()).any(1).nonzero()
        raise InputError(
            f"{name} has NaN or infinite values in {len(bad_rows)} of its rows, the first being "
            f"row {int(bad_rows[0])}. Keep only the rows where {name}.isfinite().all(1)."
        )
    return Layout.of(pos, batch, sizes)


def check_xyz(pos: Tensor) -> None:
    if pos.size(1) != 3:
        raise InputError(
            f"pos must have the 3 columns x, y and z, but it has {pos.size(1)}. "
            "Pass any further columns as features."
        )


def check_features(x: Tensor | None, channels: int, num_points: int | None = None) -> Tensor:
    """Returns ``x`` if it has ``channels`` columns, and a row for each point."""
    if x is None or x.dim() != 2 or x.size(1) != channels:
        given = "None" if x is None else f"shape {tuple(x.shape)}"
        raise InputError(
            f"x must have shape (points, {channels}), but got {given}. Build the layer with "
            "the number of channels that the features have."
        )
    if num_points is not None and len(x) != num_points:
        raise InputError(f"x has {len(x)} rows but pos has {num_points}: give one for each point.")
    return x
