"""The global branch for scenes of any size."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from ...ops import Geometry, GridCells, Neighbours
from ...ops.fused.dispatch import can_fuse, can_fuse_inference, fusable
from ...ops.fused.metric_attention import fused_readout, fused_token_attention
from ...ops.grid import CellSize, occupied_cells, per_axis
from ...ops.precision import at_least_float32, without_autocast
from ..dense.linear import Linear
from ..dense.norm import BatchNorm
from ..inputs import Batch, Features, Positions, Sizes, source_and_target
from ..layer import Layer
from ..limits import check_counts, check_finite

HEAD_CHANNELS = 16


@fusable
class MetricAttention(Layer):
    r"""The global branch in its metric form: attention among nearby cells of a fixed grid.

    The tokens are the occupied cells. Token t has its points' mean feature and their centroid c_t,
    and attends to the nearest tokens u within ``reach``. For each head:

    .. math::
        q \,\|\, k \,\|\, v &= \mathrm{Lin}(\mathrm{BN}(\text{mean feature})) \\
        a_{tu} &= \mathrm{softmax}_u \left(q_t \cdot k_u / 4
            - \alpha |c_u - c_t|_{xy}^2 - \beta |c_u - c_t|_z^2\right) \\
        d_i &= p_i - \sum_u a_{tu} c_u \\
        o_i &= \mathrm{BN}\left(\mathrm{Lin}\left(\sum_u a_{tu} v_u\right)
            + \mathrm{Lin}(d_{i,z} \,\|\, |d_i|_{xy})\right)

    Here point i is at p_i, in token t, and lengths are in cell widths. A head has 16 channels, and
    learns its own α and β. So a point learns its height above, and its horizontal distance from,
    whatever a head attends to, such as the floor or a wall. Each Lin is a linear map, BN is batch
    norm, and ‖ joins channels. The last norm's scale starts at zero, and so does the output.

    Args:
        in_channels: The width of the input. With 0 and ``x=None``, only positions count.
        out_channels: The width of the output.
        cell_size: The edge of a token's cell in metres, or three for x, y and z (default: 0.7).
        reach: The largest distance between two tokens that attend (default: 6 cell widths).
        num_tokens: The largest number of tokens that a token attends to (default: 64).
        heads: The number of attention heads (default: 4).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3) and sorted ``batch`` (P,).
        - Output: (P, out_channels). If ``pos`` and ``batch`` are (source, target) pairs, the
          sources make the tokens, and each target reads the nearest token within ``reach``.

    Example:
        >>> MetricAttention(16, 32)(torch.randn(100, 16), 5 * torch.rand(100, 3)).shape
        torch.Size([100, 32])
    """

    softening = 1e-2  # Added to |d|², so that the horizontal distance has a gradient at 0.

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
        self.unit = self.cell_size[0]
        self.reach = 6 * self.unit if reach is None else reach
        check_finite(cell_size=self.unit, reach=self.reach)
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
        cells, tokens = source.geometry.shared(
            ("tokens", self.cell_size), lambda: self._tokens_of(source.geometry)
        )
        x = source.x if self.in_channels else source.x.new_zeros(len(source.x), 1)
        dtype, pos = self.log_decay.dtype, target.geometry.pos
        qkv = at_least_float32(self.qkv_lin(self.token_norm(cells.mean(x).to(dtype))))
        qkv = qkv.unflatten(1, (3, self.heads, HEAD_CHANNELS))
        graph = tokens.neighbours(self.num_tokens, self.reach)
        fuses = can_fuse(self)
        attend = partial(fused_token_attention, self) if fuses else self.attend
        with without_autocast(qkv.device):
            values, attended = attend(qkv, tokens.pos, graph)
        values = self.value_lin(values.flatten(1).to(dtype))

        if target.geometry is not source.geometry:
            nearest = tokens.neighbours(1, self.reach, target.geometry)
            out = self.read(pos, tokens.pos, values, attended, partial(_from_nearest, nearest))
            return self.norm(out.where(nearest.mask, 0))
        if fuses and can_fuse_inference(self.norm, values):
            return fused_readout(self, pos, cells, values, attended)
        return self.norm(self.read(pos, tokens.pos, values, attended, cells.to_points))

    def attend(self, qkv: Tensor, centroids: Tensor, graph: Neighbours) -> tuple[Tensor, Tensor]:
        """Computes Σ a v and Σ a (c_u − c_t), for each token and head."""
        query, key, value = qkv.unbind(1)
        offsets = (graph.gather(centroids) - centroids[:, None]) * graph.mask[:, :, None]
        offsets = (offsets / self.unit).to(qkv.dtype)
        alpha, beta = self.log_decay.exp().to(qkv.dtype).unbind(1)
        logits = torch.einsum("thc,tuhc->tuh", query, graph.gather(key)) / HEAD_CHANNELS**0.5
        logits = logits - offsets.square() @ torch.stack([alpha, alpha, beta])
        weights = logits.masked_fill(~graph.mask[:, :, None], -torch.inf).softmax(1)
        return torch.einsum("tuh,tuhc->thc", weights, graph.gather(value)), weights.mT @ offsets

    def read(
        self,
        pos: Tensor,
        centroids: Tensor,
        values: Tensor,
        attended: Tensor,
        to_points: Callable[[Tensor], Tensor],
    ) -> Tensor:
        """Computes o up to its norm. ``to_points`` gives each point the row of its token."""
        with without_autocast(pos.device):
            offset = (pos - to_points(centroids)).to(attended.dtype) / self.unit
            x, y, z = (offset[:, None] - to_points(attended)).unbind(2)
            distance = (x.square() + y.square() + self.softening).sqrt()
            place = self.place_lin(torch.cat([z, distance], 1).to(self.log_decay.dtype))
        return to_points(values) + place

    def _tokens_of(self, points: Geometry) -> tuple[GridCells, Geometry]:
        cells = occupied_cells(points.pos, points.layout, self.cell_size)
        return cells, Geometry(cells.pos, cells.layout)

    @torch.no_grad()
    def _set_starting_values(self) -> None:
        # The heads start with different shapes, from a wide slab to a narrow column.
        horizontal = torch.linspace(-3, 0, self.heads)
        self.log_decay.copy_(torch.stack([horizontal, -4 - horizontal], 1))
        self.norm.weight.zero_()


def _from_nearest(nearest: Neighbours, rows: Tensor) -> Tensor:
    """Gives each query the row of its nearest token, or zeros if none is within reach."""
    padded = torch.cat([rows, rows.new_zeros(1, *rows.shape[1:])])
    return padded[nearest.index.where(nearest.mask, len(rows))[:, 0]]
