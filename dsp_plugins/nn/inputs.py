"""The arguments that layers are called with."""

from collections.abc import Sequence

from torch import Tensor

from ..errors import InputError
from ..ops.checks import check_features
from ..ops.geometry import Geometry, Points

# Each argument of a layer is one value, or a (source, target) pair to go between two point sets.
Features = Tensor | None | tuple[Tensor | None, Tensor | None]
Positions = Tensor | Geometry | tuple[Tensor | Geometry, Tensor | Geometry]
Batch = Tensor | None | tuple[Tensor | None, Tensor | None]
Sizes = Sequence[int] | None | tuple[Sequence[int], Sequence[int]]


def source_and_target(
    channels: int, x: Features, pos: Positions, batch: Batch, sizes: Sizes
) -> tuple[Points, Points]:
    """Checks a layer's arguments, and returns the points that it reads and those that it writes.

    Unless the arguments are pairs, both are the same object. Features that are ``None`` become a
    tensor with no columns, which is always allowed for the targets.
    """
    if not isinstance(pos, tuple):
        if isinstance(x, tuple) or isinstance(batch, tuple):
            raise InputError("x or batch is a (source, target) pair, so pos must be one too.")
        points = _with_features(Geometry.of(pos, batch, sizes), x, channels)  # type: ignore[arg-type]
        return points, points

    if isinstance(batch, Tensor):
        raise InputError("pos is a (source, target) pair, so batch must be one too.")
    x_source, x_target = x if isinstance(x, tuple) else (x, None)
    batch, sizes = batch or (None, None), sizes or (None, None)  # type: ignore[assignment]
    source, target = (Geometry.of(pos[end], batch[end], sizes[end]) for end in (0, 1))  # type: ignore[arg-type, index]
    if source.layout.num_clouds != target.layout.num_clouds:
        source = Geometry(source.pos, source.layout.extended(target.layout.num_clouds))
        target = Geometry(target.pos, target.layout.extended(source.layout.num_clouds))
    return (
        _with_features(source, x_source, channels),
        _with_features(target, x_target, 0 if x_target is None else channels),
    )


def _with_features(geometry: Geometry, x: Tensor | None, channels: int) -> Points:
    if x is None and not channels:
        x = geometry.pos.new_zeros(len(geometry.pos), 0)
    return Points(geometry, check_features(x, channels, len(geometry.pos)))
