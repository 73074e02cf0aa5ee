"""Position adaptive convolution."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...errors import check_choice
from ...ops import encoding_width, high_frequency_encoding
from ...ops.fused.dispatch import fusable
from ...ops.fused.weight_bank import fused_paconv
from ...ops.geometry import Points
from ...ops.neighbours import Graph
from ...ops.precision import without_autocast
from ..dense.linear import Linear
from ..dense.mlp import MLP, LinearNormReLU
from ..dense.norm import BatchNorm, norm_relu
from ..limits import check_counts, check_widths
from .neighbour_conv import NeighbourConv

_EDGE_FREQUENCIES = 5


class _Variant(NamedTuple):
    k: int
    num_kernels: int
    geometry_channels: int
    score_channels: tuple[int, ...]
    aggr: str


_VARIANTS = {
    "dspoint": _Variant(8, 8, encoding_width(_EDGE_FREQUENCIES, 6), (64, 32, 16), "sum"),
    "dgcnn": _Variant(30, 8, 10, (16, 16, 16), "sum"),
    "pointnet2": _Variant(32, 16, 7, (8, 16, 16), "max"),
}


@fusable
class PAConv(NeighbourConv):
    r"""The convolution of `PAConv <https://arxiv.org/abs/2103.14635>`_, DSPoint's local branch.

    .. math::
        o_i = \mathrm{AGG}_j \sum_m s_{ijm} \, e_{ij} W_m

    Here j runs over the neighbours of point i, and :math:`W_1, \dots, W_M` is a bank of matrices.
    The scores :math:`s_{ij}` are the softmax over m of an MLP on the edge's geometry. Three host
    networks define the rest, with p for positions and d = p_j − p_i:

    ================ ========================= ======================= ===================
    ``variant``      Kernel input e_ij         Edge geometry           AGG
    ================ ========================= ======================= ===================
    ``"dspoint"``    2 g_j − g_i, g = LBR(x)   γ₅(d ‖ p_j)             sum, BN, ReLU
    ``"dgcnn"``      (x_j − x_i) ‖ x_j         p_i ‖ p_j ‖ d ‖ norm(d) sum, BN, ReLU
    ``"pointnet2"``  (x_j − x_i) ‖ x_j         p_i ‖ d ‖ norm(d)       BN, ReLU, max
    ================ ========================= ======================= ===================

    ‖ joins channels, BN is batch norm, LBR is :class:`LinearNormReLU`, and γ₅ is
    :func:`high_frequency_encoding` with 5 frequencies.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        variant: ``"dspoint"``, ``"dgcnn"`` or ``"pointnet2"`` (default: "dspoint").
        k: The number of neighbours of each point, itself included (default: 8, 30 or 32, by
            variant).
        num_kernels: M, the number of matrices in the bank (default: 8, 8 or 16).
        score_channels: The hidden widths of the scoring MLP (default: (64, 32, 16), (16, 16, 16)
            or (8, 16, 16)).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). :class:`NeighbourConv` lists the other forms.
        - Output: (P, out_channels).

    Example:
        >>> x, pos = torch.randn(100, 16), torch.rand(100, 3)
        >>> PAConv(16, 32)(x, pos).shape
        torch.Size([100, 32])
    """

    fused_form = fused_paconv

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        variant: str = "dspoint",
        k: int | None = None,
        num_kernels: int | None = None,
        score_channels: Sequence[int] | None = None,
    ) -> None:
        check_choice("variant", variant, _VARIANTS)
        form = _VARIANTS[variant]
        super().__init__(in_channels, out_channels, form.k if k is None else k, form.aggr)
        self.variant = variant
        self.num_kernels = form.num_kernels if num_kernels is None else num_kernels
        self.score_channels = form.score_channels if score_channels is None else score_channels
        check_counts(in_channels=in_channels, num_kernels=self.num_kernels)
        check_widths(score_channels=self.score_channels, may_be_empty=True)

        self.embed = LinearNormReLU(in_channels, in_channels) if variant == "dspoint" else None
        self.score_mlp = MLP([form.geometry_channels, *self.score_channels])
        self.score_lin = Linear(self.score_mlp.out_channels, self.num_kernels)
        kernel_channels = in_channels if variant == "dspoint" else 2 * in_channels
        self.bank = nn.Parameter(torch.empty(self.num_kernels, kernel_channels, out_channels))
        nn.init.kaiming_normal_(self.bank)
        self.norm = BatchNorm(out_channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.kaiming_normal_(self.bank)

    def convolve(self, source: Points, target: Points, graph: Graph) -> Tensor:
        if self.embed is not None:
            source, target = _map_features(self.embed, source, target)  # g = LBR(x)
        out = super().convolve(source, target, graph)
        return out if self.variant == "pointnet2" else norm_relu(self.norm, out)

    def message(self, x_i: Tensor, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        e_ij = 2 * x_j - x_i if self.variant == "dspoint" else torch.cat([x_j - x_i, x_j], 1)
        s_ij = self.score_lin(self.score_mlp(self.edge_geometry(pos_i, pos_j))).softmax(1)
        products = torch.einsum("ec,mcd->emd", e_ij.to(self.bank.dtype), self.bank)  # e_ij W_m
        out = (s_ij[:, :, None] * products).sum(1)
        return self.norm(out).relu() if self.variant == "pointnet2" else out

    def edge_geometry(self, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        """The input of the scoring MLP."""
        offset = pos_j - pos_i
        if self.variant == "dspoint":
            return high_frequency_encoding(torch.cat([offset, pos_j], 1), _EDGE_FREQUENCIES)
        distance = offset.norm(dim=1, keepdim=True)
        if self.variant == "dgcnn":
            return torch.cat([pos_i, pos_j, offset, distance], 1)
        return torch.cat([pos_i, offset, distance], 1)


def weight_bank_penalty(modules: Iterable[nn.Module]) -> Tensor:
    """PAConv's regulariser: the sum of the squared cosines between the matrices of each bank.

    Args:
        modules: Usually ``network.modules()``. Those that are not a :class:`PAConv` are skipped.
    """
    total = torch.zeros(())
    for conv in modules:
        if isinstance(conv, PAConv):
            with without_autocast(conv.bank.device):
                flat = conv.bank.flatten(1)
                gram = flat @ flat.T
                energy = gram.diagonal().clamp(min=1e-12)
                total = total + (gram.square() / energy / energy[:, None]).triu(1).sum()
    return total


def _map_features(layer: nn.Module, source: Points, target: Points) -> tuple[Points, Points]:
    """Calls ``layer`` once for both point sets, so that they share one set of batch statistics."""
    if target is source:
        source = Points(source.geometry, layer(source.x))
        return source, source
    both, count = layer(torch.cat([source.x, target.x])), len(source.x)
    return Points(source.geometry, both[:count]), Points(target.geometry, both[count:])
