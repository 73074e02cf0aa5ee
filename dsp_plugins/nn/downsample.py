"""DTNet's feature down-sampling layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..ops import Geometry
from .layer import Layer, read_points
from .set_conv import SetConv


class FeatureDownsample(Layer):
    """The FDS layer of `DTNet <https://arxiv.org/abs/2104.13044>`_ (eq. 12).

    It samples the farthest points, runs a :class:`SetConv` around them for each radius, and joins
    the results. The defaults are those of the classifier's first stage.

    Args:
        in_channels: May be 0, with ``x=None``.
        num_samples: Points kept of each cloud.
        radii, ks, channels: The radius, neighbour limit and MLP widths of each ball.

    Shapes:
        ``x`` (P, in_channels), ``pos`` (P, 3), ``batch`` (P,) → features (Q, out_channels), the
        :class:`Geometry` of the samples, and their (Q,) rows in the input.
    """

    def __init__(
        self,
        in_channels: int,
        *,
        num_samples: int = 512,
        radii: Sequence[float] = (0.1, 0.2, 0.4),
        ks: Sequence[int] = (16, 32, 128),
        channels: Sequence[Sequence[int]] = ((32, 32, 64), (64, 64, 128), (64, 96, 128)),
    ) -> None:
        super().__init__()
        if not len(radii) == len(ks) == len(channels):
            raise InputError("radii, ks and channels must each have one entry for every ball.")
        self.in_channels = in_channels
        self.out_channels = sum(widths[-1] for widths in channels)
        self.num_samples = num_samples
        self.convs = nn.ModuleList(
            SetConv(in_channels, widths, k=k, radius=radius)
            for radius, k, widths in zip(radii, ks, channels, strict=True)
        )

    def forward(
        self,
        x: Tensor | None,
        pos: Tensor | Geometry,
        batch: Tensor | None = None,
        *,
        sizes: Sequence[int] | None = None,
    ) -> tuple[Tensor, Geometry, Tensor]:
        (geometry, x), _ = read_points(self.in_channels, x, pos, batch, sizes)
        samples, index = geometry.sample(self.num_samples)
        out = torch.cat([conv((x, None), (geometry, samples)) for conv in self.convs], 1)
        return out, samples, index
