"""The channel-wise dynamic kernel of DSPoint's eq. 3."""

from torch import Tensor

from ..ops import Neighbours
from .layer import Linear, Points
from .mlp import LinearNormReLU
from .neighbour_conv import EdgeEnds, NeighbourConv


class DynamicKernelConv(NeighbourConv):
    r"""The convolution that `DSPoint <https://arxiv.org/abs/2111.10332>`_ writes down (eq. 3).

    .. math::
        o_i = \sum_j \mathrm{MLP}(p_j - p_i) \odot x_j

    Args:
        hidden_channels: The width inside the MLP.

    The call and its shapes are those of :class:`NeighbourConv`.
    """

    needs_target_features = False

    def __init__(self, channels: int, *, k: int = 8, hidden_channels: int = 32) -> None:
        super().__init__(channels, channels, k, "sum")
        self.hidden = LinearNormReLU(3, hidden_channels)
        self.kernel = Linear(hidden_channels, channels)

    def messages(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor:
        return self.kernel(self.hidden(ends.offset, ends.mask)) * x_source.index_select(0, ends.j)

    def fused(self, source: Points, target: Points, neighbours: Neighbours) -> Tensor:
        ends = EdgeEnds.of(neighbours.edges(), source, target)
        return neighbours.to_slots(self.messages(source.x, target.x, ends)).sum(1)
