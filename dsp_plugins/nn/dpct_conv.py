"""DTNet's dual point cloud transformer layer."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.typing import OptTensor
from torch_geometric.utils import softmax

from ..errors import InputError, check_choice
from ..ops import Layout
from ..ops.checks import check_features
from ..ops.fused.attention import attend, fused_channel_attention
from ..ops.fused.dispatch import can_fuse, fusable, needs_messages
from ..ops.precision import at_least_float32, without_autocast
from .dense.gate import Gate
from .dense.linear import Linear
from .layer import MessageLayer
from .limits import check_heads

_MAX_MESSAGE_VALUES = 1 << 28  # One gibibyte in float32.


@fusable
class DPCTConv(MessageLayer):
    r"""The DPCT layer of `DTNet <https://arxiv.org/abs/2104.13044>`_ (eq. 1 to 11).

    .. math::
        A &= \mathrm{softmax}(QK^\top / \sqrt{d}) \, V \\
        B &= v \, \mathrm{softmax}(q^\top k / \sqrt{d})^\top \\
        o &= (A + X) + (B + X)

    X holds the features of one cloud. Q, K, V and q, k, v are six linear maps of X without bias,
    each split into heads of width d. A attends among the points, and B among the channels.

    Args:
        channels: The width of the input and of the output.
        heads: The number of heads. It must divide ``channels`` (default: 4).
        point_attention: Whether to add the term A + X (default: True).
        channel_attention: Whether to add the term B + X (default: True).
        channel_reduce: Whether qᵀk is the paper's ``"sum"`` over the points, which saturates the
            softmax on thousands of points, or their ``"mean"`` (default: "sum").
        identity_start: Whether to return X + g ⊙ (o − X), where the learned gate g starts at zero.
            The layer can then join a trained model without changing its results (default: False).

    Shapes:
        - Input: ``x`` (P, channels) and sorted ``batch`` (P,), or the list ``sizes`` of each cloud.
          An optional ``edge_index`` (2, E) restricts A to its edges.
        - Output: (P, channels).

    Example:
        >>> x, batch = torch.randn(100, 16), torch.arange(2).repeat_interleave(50)
        >>> DPCTConv(16)(x, batch).shape
        torch.Size([100, 16])
    """

    def __init__(
        self,
        channels: int,
        heads: int = 4,
        *,
        point_attention: bool = True,
        channel_attention: bool = True,
        channel_reduce: str = "sum",
        identity_start: bool = False,
    ) -> None:
        super().__init__(aggr="sum", node_dim=0)
        check_heads(channels, heads)
        check_choice("channel_reduce", channel_reduce, ("sum", "mean"))
        if not point_attention and not channel_attention:
            raise InputError("With both attentions off nothing is left: leave the layer out.")
        self.channels = channels
        self.heads = heads
        self.channel_reduce = channel_reduce
        self.identity_start = identity_start
        self.point_qkv = Linear(channels, 3 * channels, bias=False) if point_attention else None
        self.channel_qkv = Linear(channels, 3 * channels, bias=False) if channel_attention else None
        self.gate = Gate(channels) if identity_start else None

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
            terms.append(self.attend_among_points(self.point_qkv(x), layout, edge_index) + x)
        if self.channel_qkv is not None:
            terms.append(self.attend_among_channels(self.channel_qkv(x), layout) + x)
        out = sum(terms[1:], terms[0])
        return out if self.gate is None else self.gate(x, out)

    def attend_among_points(self, qkv: Tensor, layout: Layout, edge_index: OptTensor) -> Tensor:
        """A: the sum of :meth:`message` over the edges, which by default join all of a cloud."""
        if edge_index is None and not needs_messages(self, DPCTConv):
            query, key, value = qkv.chunk(3, 1)
            return attend(query, key, value, self.heads, layout)
        if edge_index is None:
            edge_index = self._all_pairs(layout)
        query, key, value = self._split_into_heads(qkv)
        # propagate_type: (query: Tensor, key: Tensor, value: Tensor)
        out = self.propagate(edge_index, query=query, key=key, value=value)
        return out.flatten(1).to(qkv.dtype)

    def message(
        self, query_i: Tensor, key_j: Tensor, value_j: Tensor, index: Tensor, size_i: int
    ) -> Tensor:
        affinity = (query_i * key_j).sum(2) / math.sqrt(query_i.size(2))
        return softmax(affinity, index, num_nodes=size_i)[:, :, None] * value_j

    def attend_among_channels(self, qkv: Tensor, layout: Layout) -> Tensor:
        """B, for each cloud and head."""
        mean = self.channel_reduce == "mean"
        if can_fuse(self):
            return fused_channel_attention(qkv, self.heads, layout, mean=mean)
        outputs = []
        with without_autocast(qkv.device):  # A sum over a whole cloud overflows float16.
            for cloud in qkv.split(layout.sizes or [0]):
                q, k, v = self._split_into_heads(cloud)
                affinity = torch.einsum("nha,nhb->hab", q, k) / math.sqrt(q.size(2))  # qᵀk / √d
                u = (affinity / max(1, len(cloud)) if mean else affinity).softmax(2)
                outputs.append(torch.einsum("nhb,hab->nha", v, u).flatten(1))  # v uᵀ
        return torch.cat(outputs).to(qkv.dtype)

    def _split_into_heads(self, qkv: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values, each of shape (points, heads, d)."""
        return at_least_float32(qkv).unflatten(1, (3, self.heads, -1)).unbind(1)

    def _all_pairs(self, layout: Layout) -> Tensor:
        num_pairs = sum(size**2 for size in layout.sizes)
        if num_pairs * self.channels > _MAX_MESSAGE_VALUES:
            raise InputError(
                f"A message hook or an overridden method needs the messages of all {num_pairs:,} "
                "pairs of points, which are too many. Pass an edge_index, or smaller clouds."
            )
        rows = torch.arange(sum(layout.sizes), device=layout.device).split(layout.sizes or [0])
        return torch.cat([torch.cartesian_prod(cloud, cloud) for cloud in rows]).T

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        # Weights that were trained without a gate keep their results if it is fully open.
        trained = [value for key, value in state_dict.items() if key.startswith(prefix)]
        if self.gate is not None and trained:
            state_dict.setdefault(f"{prefix}gate.weight", trained[0].new_ones(self.channels))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __repr__(self) -> str:
        return f"DPCTConv({self.channels}, heads={self.heads})"
