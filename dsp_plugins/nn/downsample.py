"""DTNet's feature down-sampling layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..ops import Geometry
from .conv.set_conv import SetConv
from .inputs import source_and_target
from .layer import Layer
from .limits import check_counts, check_widths


class FeatureDownsample(Layer):
    """The feature down-sampling (FDS) layer of `DTNet <https://arxiv.org/abs/2104.13044>`_.

    It keeps a farthest point sample of each cloud, runs a :class:`SetConv` around the samples for
    each radius, and joins the results (eq. 12). The defaults are the classifier's first stage.

    Args:
        in_channels: The width of the input. It may be 0, with ``x=None``.
        num_samples: The number of points to keep of each cloud (default: 512).
        radii: The radius of each ball (default: (0.1, 0.2, 0.4)).
        ks: The largest number of neighbours in each ball (default: (16, 32, 128)).
        channels: The MLP widths for each ball. Their last entries add up to ``out_channels``
            (default: ((32, 32, 64), (64, 64, 128), (64, 96, 128))).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3) and sorted ``batch`` (P,).
        - Output: the features (Q, out_channels) of the samples, their :class:`Geometry`, and their
          rows (Q,) in the input.

    Example:
        >>> x, samples, index = FeatureDownsample(0, num_samples=10)(None, torch.rand(100, 3))
        >>> x.shape, samples.pos.shape
        (torch.Size([10, 320]), torch.Size([10, 3]))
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
        if not len(radii) == len(ks) == len(channels) > 0:
            raise InputError("radii, ks and channels must each have one entry for every ball.")
        check_counts(num_samples=num_samples)
        for widths in channels:
            check_widths(channels=widths)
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
        (geometry, x), _ = source_and_target(self.in_channels, x, pos, batch, sizes)
        samples, index = geometry.sample(self.num_samples)
        out = torch.cat([conv((x, None), (geometry, samples)) for conv in self.convs], 1)
        return out, samples, index
