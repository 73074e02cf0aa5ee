"""The global branch for scenes of any size."""

import torch
from torch import Tensor, nn

from ...ops import Geometry
from ...ops.grid import CellSize, occupied_cells, per_axis
from ...ops.precision import without_autocast
from ..dense.linear import Linear
from ..dense.norm import BatchNorm
from ..inputs import Batch, Features, Positions, Sizes, source_and_target
from ..layer import Layer
from ..limits import check_counts, check_finite

HEAD_CHANNELS = 16


class MetricAttention(Layer):
    """The global branch in its metric form: attention among nearby cells of a fixed grid."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        cell_size: CellSize = 0.7,
        reach: float | None = None,
        num_tokens: int = 64,
        heads: int = 4,
    ) -> None:
        super().__init__()
        check_counts(in_channels=in_channels, smallest=0)
        check_counts(out_channels=out_channels, num_tokens=num_tokens, heads=heads)
        self.in_channels = in_channels
        self.cell_size = per_axis(cell_size)
        self.reach = 6 * self.cell_size[0] if reach is None else reach
        check_finite(reach=self.reach)
        self.num_tokens = num_tokens
        self.heads = heads
        self.token_norm = BatchNorm(in_channels or 1)
        self.qkv_lin = Linear(in_channels or 1, 3 * heads * HEAD_CHANNELS)
        self.log_decay = nn.Parameter(torch.empty(heads, 2))
        self.value_lin = Linear(heads * HEAD_CHANNELS, out_channels, bias=False)
        self.place_lin = Linear(2 * heads, out_channels, bias=False)
        self.norm = BatchNorm(out_channels)
        self._set_starting_values()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self._set_starting_values()

    def forward(
        self, x: Features, pos: Positions, batch: Batch = None, *, sizes: Sizes = None
    ) -> Tensor:
        source, target = source_and_target(self.in_channels, x, pos, batch, sizes)
        cells = occupied_cells(source.geometry.pos, source.geometry.layout, self.cell_size)
        tokens = Geometry(cells.pos, cells.layout)
        features = (
            cells.mean(source.x)
            if self.in_channels
            else self.norm.bias.new_zeros(len(cells.pos), 1)
        )
        qkv = self.qkv_lin(self.token_norm(features))
        own = cells.inverse
        if target.geometry is not source.geometry:
            own = tokens.neighbours(1, query=target.geometry).index[:, 0]
        graph, unit = tokens.neighbours(self.num_tokens, self.reach), self.cell_size[0]
        with without_autocast(qkv.device):
            dtype = self.log_decay.dtype
            q, k, v = qkv.to(dtype).unflatten(1, (3, self.heads, HEAD_CHANNELS)).unbind(1)
            offsets = (tokens.pos[graph.index] - tokens.pos[:, None]).to(dtype) / unit
            offsets = offsets * graph.mask[:, :, None]
            squares = torch.stack([offsets[..., :2].square().sum(2), offsets[..., 2].square()], 2)
            logits = (q[:, None] * k[graph.index]).sum(3) / 4 - squares @ self.log_decay.exp().T
            weights = logits.masked_fill(~graph.mask[:, :, None], -torch.inf).softmax(1)
            values = (weights[..., None] * v[graph.index]).sum(1).flatten(1)
            attended = weights.transpose(1, 2) @ offsets
            away = (target.geometry.pos - tokens.pos[own]).to(dtype)[:, None] / unit - attended[own]
            distance = (away[..., :2].square().sum(2) + 1e-2).sqrt()
            place = self.place_lin(torch.cat([away[..., 2], distance], 1))
        return self.norm(self.value_lin(values).index_select(0, own) + place)

    @torch.no_grad()
    def _set_starting_values(self) -> None:
        # The heads start with different shapes, from a wide slab to a narrow column.
        horizontal = torch.linspace(-3, 0, self.heads)
        self.log_decay.copy_(torch.stack([horizontal, -1 - (horizontal + 3)], 1))
        self.norm.weight.zero_()
