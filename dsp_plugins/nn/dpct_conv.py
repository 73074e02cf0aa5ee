"""DTNet's dual point cloud transformer layer."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric.typing import OptTensor
from torch_geometric.utils import softmax

from ..errors import InputError, check_choice
from ..ops import Layout, dense_runs, join_runs
from ..ops.checks import check_features
from ..ops.execution import worth_padding
from ..ops.precision import at_least_float32, without_autocast
from .attention import attend, check_heads
from .layer import Linear, MessageLayer


class DPCTConv(MessageLayer):
    r"""The DPCT layer of `DTNet <https://arxiv.org/abs/2104.13044>`_ (eq. 1 to 11).

    .. math::
        o = \left(\mathrm{softmax}(QK^\top / \sqrt{d}) \, V + X\right)
          + \left(v \, \mathrm{softmax}(q^\top k / \sqrt{d})^\top + X\right)

    for each cloud and head. The first term attends among points, the second among channels.

    Args:
        heads: They must divide ``channels``, into heads of width d.
        point_attention, channel_attention: Switch a term off.
        channel_reduce: How qᵀk gathers the points. The paper's ``"sum"`` saturates the softmax
            on thousands of points; ``"mean"`` does not.

    Shapes:
        ``x`` (P, channels), sorted ``batch`` (P,) or ``sizes`` → (P, channels). An
        ``edge_index`` (2, E) restricts the attention among points to its edges.
    """

    def __init__(
        self,
        channels: int,
        heads: int = 4,
        *,
        point_attention: bool = True,
        channel_attention: bool = True,
        channel_reduce: str = "sum",
    ) -> None:
        super().__init__(aggr="sum", node_dim=0)
        check_heads(channels, heads)
        check_choice("channel_reduce", channel_reduce, ("sum", "mean"))
        if not point_attention and not channel_attention:
            raise InputError("With both attentions off nothing is left: leave the layer out.")
        self.channels = channels
        self.heads = heads
        self.channel_reduce = channel_reduce
        self.point_qkv = Linear(channels, 3 * channels, bias=False) if point_attention else None
        self.channel_qkv = Linear(channels, 3 * channels, bias=False) if channel_attention else None

    def forward(
        self,
        x: Tensor,
        batch: OptTensor = None,
        edge_index: OptTensor = None,
        *,
        sizes: Sequence[int] | None = None,
    ) -> Tensor:
        if isinstance(x, tuple):
            raise InputError("DPCTConv has no bipartite form: its channels attend within a cloud.")
        layout = Layout.of(check_features(x, self.channels), batch, sizes)
        terms = []
        if self.point_qkv is not None:
            terms.append(x + self._among_points(self.point_qkv(x), layout, edge_index))
        if self.channel_qkv is not None:
            terms.append(x + self._among_channels(self.channel_qkv(x), layout))
        return terms[0] + terms[1] if len(terms) == 2 else terms[0]

    def message(
        self, query_i: Tensor, key_j: Tensor, value_j: Tensor, index: Tensor, size_i: int
    ) -> Tensor:
        affinity = (query_i * key_j).sum(2) / math.sqrt(query_i.size(2))
        return softmax(affinity, index, num_nodes=size_i)[:, :, None] * value_j

    def _among_points(self, qkv: Tensor, layout: Layout, edge_index: OptTensor) -> Tensor:
        if edge_index is None:
            query, key, value = qkv.chunk(3, 1)
            return attend(query, key, value, self.heads, layout)
        query, key, value = at_least_float32(qkv).unflatten(1, (3, self.heads, -1)).unbind(1)
        # propagate_type: (query: Tensor, key: Tensor, value: Tensor)
        out = self.propagate(edge_index, query=query, key=key, value=value)
        return out.flatten(1).to(qkv.dtype)

    def _among_channels(self, qkv: Tensor, layout: Layout) -> Tensor:
        wide = at_least_float32(qkv)
        with without_autocast(qkv.device):  # A sum over a whole cloud overflows float16.
            if worth_padding(qkv, layout):  # Rows of zeros add nothing to the sum.
                sizes = layout.ptr.diff()[:, None, None, None]
                return layout.unpad(self._mix_channels(layout.pad(wide), sizes)).to(qkv.dtype)
            runs = dense_runs((wide, layout))
            outputs = [
                self._mix_channels(run, max(1, run.size(1))).flatten(0, 1) for (run,) in runs
            ]
        return join_runs(outputs, qkv[:, : self.channels]).to(qkv.dtype)

    def _mix_channels(self, qkv: Tensor, sizes: Tensor | int) -> Tensor:
        q, k, v = qkv.unflatten(2, (3, self.heads, -1)).transpose(1, 3).unbind(2)
        affinity = q.mT @ k / math.sqrt(q.size(3))
        if self.channel_reduce == "mean":
            affinity = affinity / sizes
        return (v @ _softmax_without_subnormals(affinity).mT).transpose(1, 2).flatten(2)

    def __repr__(self) -> str:
        return f"DPCTConv({self.channels}, heads={self.heads})"


def _softmax_without_subnormals(affinity: Tensor) -> Tensor:
    """Floors the weights at ε² of the largest, which is lost in rounding.

    Saturated weights, and their gradients, would be subnormal: x86 multiplies those very slowly.
    """
    floor = affinity.detach().amax(-1, keepdim=True) + 2 * math.log(torch.finfo(affinity.dtype).eps)
    return affinity.clamp(min=floor).softmax(-1)
