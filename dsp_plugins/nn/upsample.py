"""Feature propagation: PointNet++'s decoder step, and DTNet's feature up-sampling layer."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..ops.fused.dispatch import can_fuse
from ..ops.fused.mlp import fused_mlp_of_interpolated
from ..ops.geometry import Geometry, Points
from .dense.mlp import MLP
from .layer import Layer
from .limits import check_counts, check_finite, check_widths


class FeatureUpsample(Layer):
    r"""Interpolates coarse features at fine points, joins a skip connection, and runs an MLP.

    .. math::
        o = \mathrm{MLP}(\mathrm{interpolate}(x) \,\|\, \mathrm{skip})

    Each fine point takes the weighted mean of its 3 nearest coarse points, and ‖ joins channels.

    Args:
        in_channels: The width of the coarse features.
        skip_channels: The total width of the skip connections. It may be 0.
        channels: The widths of the MLP's layers.
        power: The weights are proportional to 1/distance^power: 2 in DTNet, and 1 in PointNet++
            (default: 2).

    Shapes:
        - Input: ``x`` (Q, in_channels), the :class:`Geometry` of the Q ``coarse`` points and of the
          P ``fine`` points, and any number of skip connections with P rows each.
        - Output: (P, channels[-1]).

    Example:
        >>> fine = Geometry.of(torch.rand(100, 3))
        >>> coarse, _ = fine.sample(10)
        >>> layer = FeatureUpsample(64, 16, [32])
        >>> layer(torch.randn(10, 64), coarse, fine, torch.randn(100, 16)).shape
        torch.Size([100, 32])
    """

    def __init__(
        self,
        in_channels: int,
        skip_channels: int,
        channels: Sequence[int],
        *,
        power: float = 2,
    ) -> None:
        super().__init__()
        check_counts(in_channels=in_channels)
        check_counts(skip_channels=skip_channels, smallest=0)
        check_widths(channels=channels)
        check_finite(power=power, may_be_zero=True)
        self.power = power
        self.mlp = MLP([in_channels + skip_channels, *channels])

    def forward(self, x: Tensor, coarse: Geometry, fine: Geometry, *skips: Tensor) -> Tensor:
        parts = [Points(coarse, x), *(Points(fine, skip) for skip in skips)]
        return mlp_of_interpolated(self.mlp, parts, fine, self.power)


def mlp_of_interpolated(mlp: MLP, parts: Sequence[Points], fine: Geometry, power: float) -> Tensor:
    """Brings the features of each part to the ``fine`` points, joins them, and runs ``mlp``."""
    if can_fuse(mlp) and mlp.layers:
        return fused_mlp_of_interpolated(mlp, parts, fine, power)
    return mlp(torch.cat([geometry.interpolate(x, fine, power) for geometry, x in parts], 1))
