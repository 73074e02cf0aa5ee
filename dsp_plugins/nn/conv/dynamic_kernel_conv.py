"""The channel-wise dynamic kernel of DSPoint's eq. 3."""

from torch import Tensor

from ...ops.fused.dispatch import fusable
from ...ops.fused.edge_sums import fused_dynamic_kernel_conv
from ..dense.linear import Linear
from ..dense.mlp import LinearNormReLU
from ..limits import check_counts
from .neighbour_conv import NeighbourConv


@fusable
class DynamicKernelConv(NeighbourConv):
    r"""The convolution that `DSPoint <https://arxiv.org/abs/2111.10332>`_ states in its eq. 3.

    .. math::
        o_i = \sum_j \mathrm{MLP}(p_j - p_i) \odot x_j

    Here j runs over the neighbours of point i, p is a position, and ⊙ multiplies each channel.

    Args:
        channels: The width of the input and of the output.
        k: The number of neighbours of each point, itself included (default: 8).
        hidden_channels: The width inside the MLP (default: 32).

    Shapes:
        - Input: ``x`` (P, channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). :class:`NeighbourConv` lists the other forms.
        - Output: (P, channels).

    Example:
        >>> import torch
        >>> DynamicKernelConv(16)(torch.randn(100, 16), torch.rand(100, 3)).shape
        torch.Size([100, 16])
    """

    needs_target_features = False
    fused_form = fused_dynamic_kernel_conv

    def __init__(self, channels: int, *, k: int = 8, hidden_channels: int = 32) -> None:
        check_counts(channels=channels, hidden_channels=hidden_channels)
        super().__init__(channels, channels, k, "sum")
        self.hidden = LinearNormReLU(3, hidden_channels)
        self.kernel = Linear(hidden_channels, channels)

    def message(self, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        return self.kernel(self.hidden(pos_j - pos_i)) * x_j
