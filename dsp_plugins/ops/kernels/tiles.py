"""Makes a search that compares all pairs of points take linear time, if it has a radius.

Space is divided into cubes. The queries in a cube, and the points within the radius of that cube,
become one small cloud of a batch, which the search then handles like any other.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import product
from math import inf

import torch
from torch import Tensor

from ..execution import constant, may_read_back
from ..layout import Layout
from ..precision import widest_float

Search = Callable[[Tensor, Sequence[int], Tensor, Sequence[int], int, float], tuple[Tensor, Tensor]]

_MOST_PAIRS = 1 << 28  # Up to this many in one cloud, comparing them all is quicker.
_MOST_TILES_ALONG_AN_AXIS = 1 << 14


def in_tiles(search: Search) -> Search:
    """Returns a search with the same results, which divides large clouds into tiles."""

    @wraps(search)
    def search_large_clouds_in_tiles(
        pos: Tensor,
        sizes: Sequence[int],
        query: Tensor,
        query_sizes: Sequence[int],
        k: int,
        radius: float,
    ) -> tuple[Tensor, Tensor]:
        is_large = max((0, *sizes)) * max((0, *query_sizes)) > _MOST_PAIRS
        if not (is_large and 0 < radius < inf and pos.size(1) == 3 and may_read_back(pos)):
            return search(pos, sizes, query, query_sizes, k, radius)
        source, target = Layout(tuple(sizes), pos.device), Layout(tuple(query_sizes), pos.device)
        rows, tile_sizes, order, tile_query_sizes = _tiles(pos, source, query, target, radius)
        index, mask = search(pos[rows], tile_sizes, query[order], tile_query_sizes, k, radius)
        first_row = (source.ptr[:-1] * (source.ptr.diff() > 0))[target.batch, None]
        if not len(rows):
            return index + first_row, mask
        place = order.argsort()
        return rows[index[place]].where(mask[place], first_row), mask[place]

    return search_large_clouds_in_tiles


def _tiles(
    pos: Tensor, source: Layout, query: Tensor, target: Layout, radius: float
) -> tuple[Tensor, list[int], Tensor, list[int]]:
    """The rows of the points, tile after tile, and each tile's count; then the same for queries."""
    pos, query = widest_float(pos), widest_float(query)
    reach = 1.001 * radius  # The search rounds its distances.
    low = torch.minimum(pos.amin(0), query.amin(0)) - reach
    extent = (torch.maximum(pos.amax(0), query.amax(0)) + reach - low).amax()
    side = (extent / (_MOST_TILES_ALONG_AN_AXIS - 1)).clamp(min=2.1 * reach)

    def tile_number(cloud: Tensor, tile: Tensor) -> Tensor:
        for axis in range(3):
            cloud = cloud * _MOST_TILES_ALONG_AN_AXIS + tile[..., axis]
        return cloud

    query_tile, order = tile_number(target.batch, ((query - low) / side).long()).sort(stable=True)
    tiles, query_counts = query_tile.unique_consecutive(return_counts=True)

    # A ball is narrower than a tile, so it touches at most two tiles along each axis.
    first, last = (((pos - low + offset) / side).long()[:, None] for offset in (-reach, reach))
    touched = first + constant(list(product((0, 1), repeat=3)), pos.device)
    number = tile_number(source.batch[:, None], touched)
    tile = torch.searchsorted(tiles, number).clamp(max=len(tiles) - 1)
    rows, corner = ((touched <= last).all(2) & (tiles[tile] == number)).nonzero().unbind(1)
    tile, by_tile = tile[rows, corner].sort(stable=True)  # Ties still go to the lower row.
    return rows[by_tile], tile.bincount(minlength=len(tiles)).tolist(), order, query_counts.tolist()
