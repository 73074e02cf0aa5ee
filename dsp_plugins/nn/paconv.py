"""Position adaptive convolution."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import check_choice
from ..ops import Neighbours, encoding_width, high_frequency_encoding
from ..ops.blocks import in_blocks
from ..ops.precision import without_autocast
from .bank import mix_and_sum, mix_per_edge, new_bank
from .layer import Linear, Points
from .mlp import MLP, LinearNormReLU, max_of_activations
from .neighbour_conv import EdgeEnds, NeighbourConv
from .norm import BatchNorm, norm_relu

_EDGE_FREQUENCIES = 5


class _Variant(NamedTuple):
    k: int
    num_kernels: int
    edge_channels: int
    score_channels: tuple[int, ...]
    aggr: str


_VARIANTS = {
    "dspoint": _Variant(8, 8, encoding_width(_EDGE_FREQUENCIES, 6), (64, 32, 16), "sum"),
    "dgcnn": _Variant(30, 8, 10, (16, 16, 16), "sum"),
    "pointnet2": _Variant(32, 16, 7, (8, 16, 16), "max"),
}


class PAConv(NeighbourConv):
    r"""The convolution of `PAConv <https://arxiv.org/abs/2103.14635>`_, DSPoint's local branch.

    .. math::
        o_i = \mathrm{AGG}_j \sum_m s_{ijm} \, e_{ij} W_m

    A small network scores each edge's geometry, and :math:`s_{ij}` is the softmax of its scores.

    ================ ========================= =========================== ===================
    ``variant``      :math:`e_{ij}`            Scored                      Then
    ================ ========================= =========================== ===================
    ``"dspoint"``    2 g_j − g_i, g = LBR(x)   γ₅((p_j − p_i) ‖ p_j)       sum, BN, ReLU
    ``"dgcnn"``      (x_j − x_i) ‖ x_j         p_i ‖ p_j ‖ offset ‖ length sum, BN, ReLU
    ``"pointnet2"``  (x_j − x_i) ‖ x_j         p_i ‖ offset ‖ length       BN, ReLU, max
    ================ ========================= =========================== ===================

    Args:
        variant: The host network whose form to take. It sets the defaults of the rest.
        k: Neighbours of each point, itself included: 8, 30 or 32.
        num_kernels: Matrices in the bank: 8, 8 or 16.
        score_channels: Hidden widths of the scoring network.

    The call and its shapes are those of :class:`NeighbourConv`.
    """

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
        num_kernels = form.num_kernels if num_kernels is None else num_kernels
        score_channels = form.score_channels if score_channels is None else score_channels
        self.variant = variant
        self.embed = LinearNormReLU(in_channels, in_channels) if variant == "dspoint" else None
        self.score_mlp = MLP([form.edge_channels, *score_channels])
        self.score_lin = Linear(self.score_mlp.out_channels, num_kernels)
        self.bank = new_bank(num_kernels, in_channels * (1 if self.embed else 2), out_channels)
        self.norm = BatchNorm(out_channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.kaiming_normal_(self.bank)

    def prepare(self, source: Points, target: Points) -> tuple[Points, Points]:
        if self.embed is None:
            return source, target
        if target is source:
            source = Points(source.geometry, self.embed(source.x))
            return source, source
        both = self.embed(torch.cat([source.x, target.x]))  # One call, for one set of statistics.
        count = len(source.x)
        return Points(source.geometry, both[:count]), Points(target.geometry, both[count:])

    def messages(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor:
        scores = self._scores(self._edge_geometry(ends), ends.mask)
        neighbour_bank, centre_bank = self._banks()
        out = mix_per_edge(
            scores, (x_source, neighbour_bank, ends.j), (-x_target, centre_bank, ends.i)
        )
        return norm_relu(self.norm, out, ends.mask) if self.aggr == "max" else out

    def fused(self, source: Points, target: Points, neighbours: Neighbours) -> Tensor:
        edges = neighbours.edges()
        if self.aggr == "max":
            ends = EdgeEnds.of(edges, source, target)
            return max_of_activations(self.messages(source.x, target.x, ends), edges, edges.mask)

        edge_geometry = source.geometry.shared(
            ("paconv", self.variant, self.k),
            lambda: self._edge_geometry(EdgeEnds.of(edges, source, target)),
            target.geometry,
        )
        scores = neighbours.to_slots(self._scores(edge_geometry, edges.mask))
        # e_ij is a term in j minus a term in i, so the centre joins as one more neighbour.
        if self.embed is None:
            terms = torch.cat([source.x.repeat(1, 2), F.pad(target.x, (0, self.in_channels))])
        else:
            terms = torch.cat([2 * source.x, target.x])
        centre = torch.arange(len(source.x), len(terms), device=terms.device)
        index = torch.cat([neighbours.index, centre[:, None]], 1)
        scores = torch.cat([scores, -scores.sum(1, keepdim=True)], 1)
        return mix_and_sum(terms, self.bank, index, scores)

    def finish(self, out: Tensor) -> Tensor:
        return out if self.aggr == "max" else norm_relu(self.norm, out)

    def _edge_geometry(self, ends: EdgeEnds) -> Tensor:
        offset = ends.offset
        if self.variant == "dspoint":
            return high_frequency_encoding(torch.cat([offset, ends.pos_j], 1), _EDGE_FREQUENCIES)
        points = [ends.pos_i, ends.pos_j] if self.variant == "dgcnn" else [ends.pos_i]
        return torch.cat([*points, offset, offset.norm(dim=1, keepdim=True)], 1)

    def _scores(self, edge_geometry: Tensor, mask: Tensor | None) -> Tensor:
        if self.score_mlp.measures:
            return self._score_rows(edge_geometry, mask)
        return in_blocks(self._score_rows, edge_geometry.size(1), edge_geometry)

    def _score_rows(self, edge_geometry: Tensor, mask: Tensor | None = None) -> Tensor:
        logits = self.score_lin(self.score_mlp(edge_geometry, mask=mask))
        if not logits.is_cpu:
            return logits.softmax(1)
        return logits.T.contiguous().softmax(0).T  # Rows this short do not vectorise.

    def _banks(self) -> tuple[Tensor, Tensor]:
        """Banks N and C such that e_ij W = x_j N − x_i C."""
        if self.embed is not None:
            return 2 * self.bank, self.bank
        on_difference, on_neighbour = self.bank.chunk(2, 1)
        return on_difference + on_neighbour, on_difference


def weight_bank_penalty(modules: Iterable[nn.Module]) -> Tensor:
    """PAConv's regulariser: the squared cosine of each pair of matrices in a bank, summed."""
    total = torch.zeros(())
    for conv in modules:
        if isinstance(conv, PAConv):
            with without_autocast(conv.bank.device):
                flat = conv.bank.flatten(1)
                gram = flat @ flat.T
                energy = gram.diagonal().clamp(min=1e-12)
                total = total + (gram.square() / energy / energy[:, None]).triu(1).sum()
    return total
