"""Feature propagation: PointNet++'s decoder step, and DTNet's feature up-sampling layer."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor

from ..ops import Geometry
from .layer import Layer
from .mlp import MLP, Part, joined


class FeatureUpsample(Layer):
    r"""Interpolates coarse features at fine points, joins what those have, and runs an MLP.

    .. math::
        o = \mathrm{MLP}(\mathrm{interpolate}(x) \,\|\, \mathrm{skip})

    Args:
        channels: Widths of the MLP.
        power: The 3 nearest points weigh 1/distance^power: 2 in DTNet, and 1 in PointNet++.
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
        self.power = power
        self.mlp = MLP([in_channels + skip_channels, *channels])

    def forward(self, x: Tensor, coarse: Geometry, fine: Geometry, *skips: Tensor | Part) -> Tensor:
        lift = partial(coarse.interpolate, query=fine, power=self.power)
        return self.mlp(joined(Part(x, lift), *skips))
