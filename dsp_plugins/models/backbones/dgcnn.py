"""DGCNN with dual-scale layers: the backbone of DSPoint's part segmenter."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import nn

from ...errors import check_choice
from ...nn import MLP, EdgeMLPConv, PAConv
from ...nn.limits import check_counts, check_widths
from ..component import Backbone, Level
from ..config import all_conv_options, records_config
from ..level_layers import make_dual_scale


class DualScaleDGCNN(Backbone):
    """DGCNN, with a global branch around each of its last layers (DSPoint §4.4).

    Its levels are the input, the output of each layer, and one point for each cloud that pools all
    of the layers.

    Args:
        in_channels: The width of the input, xyz included (default: 3).
        channels: The width of each layer. The first layer is always an edge convolution on the
            nearest neighbours in xyz (default: (64, 64, 64, 64, 64)).
        local_op: The other layers: ``"paconv"`` as in the paper, or ``"edgeconv"`` on a graph that
            is rebuilt in feature space, as in the original DGCNN (default: "paconv").
        k: The number of neighbours of each point (default: 30).
        resolutions: The number of voxels along each axis, for each dual-scale layer. The last
            ``len(resolutions)`` layers are dual-scale (default: (8, 6, 4)).
        heads: The number of attention heads in each dual-scale layer (default: (1, 2, 4)).
        global_channels: The width of the pooled level (default: 1024).
        conv_options: Further arguments of every :class:`DualScaleConv`, which lists them.

    Example:
        >>> DualScaleDGCNN().level_channels
        (3, 64, 64, 64, 64, 64, 1024)
    """

    @records_config
    def __init__(
        self,
        in_channels: int = 3,
        *,
        channels: Sequence[int] = (64, 64, 64, 64, 64),
        local_op: str = "paconv",
        k: int = 30,
        resolutions: Sequence[int] = (8, 6, 4),
        heads: Sequence[int] = (1, 2, 4),
        global_channels: int = 1024,
        **conv_options: Any,
    ) -> None:
        super().__init__(in_channels)
        check_choice("local_op", local_op, ("paconv", "edgeconv"))
        check_widths(channels=channels)
        check_counts(global_channels=global_channels)
        self.level_channels = (in_channels, *channels, global_channels)
        convs: list[nn.Module] = [
            EdgeMLPConv(in_channels, channels[:1], k=k, anchor="neighbour", bias=True)
        ]
        for before, after in pairwise(channels):
            if local_op == "paconv":
                convs.append(PAConv(before, after, variant="dgcnn", k=k))
            else:
                convs.append(EdgeMLPConv(before, [after], k=k, dynamic=True))
        self.convs = make_dual_scale(convs, self.level_channels, resolutions, heads, **conv_options)
        self.global_mlp = MLP([sum(channels), global_channels])
        self.layer_options = all_conv_options(conv_options)

    def encode(self, points: Level) -> list[Level]:
        x, layers = points.with_xyz(), []
        for conv in self.convs:
            x = conv(x, points.geometry)
            layers.append(x)
        pooled = self.global_mlp(torch.cat(layers, 1), points.geometry.layout)
        return [*map(points.with_features, layers), points.pooled(pooled)]
