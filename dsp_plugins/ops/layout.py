"""How the rows of a packed tensor divide into clouds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from ..errors import InputError
from .execution import constant


@dataclass(frozen=True)
class Layout:
    """How the rows of a packed tensor divide into clouds.

    The sizes are Python integers, so that no operator has to wait for the device to read them.

    Args:
        sizes: The number of points in each cloud.
        device: The device on which ``batch`` and ``ptr`` are made.

    Example:
        >>> layout = Layout.of(torch.rand(5, 3), batch=torch.tensor([0, 0, 1, 1, 1]))
        >>> layout.sizes, layout.ptr.tolist()
        ((2, 3), [0, 2, 5])
    """

    sizes: tuple[int, ...]
    device: torch.device

    @staticmethod
    def of(
        rows: Tensor, batch: Tensor | None = None, sizes: Sequence[int] | None = None
    ) -> "Layout":
        """The layout of ``rows``: from ``sizes``, else from ``batch``, else as one cloud."""
        if sizes is None:
            sizes = [len(rows)] if batch is None else _count_clouds(batch, len(rows))
        sizes = tuple(sizes.tolist() if isinstance(sizes, Tensor) else sizes)
        if sum(sizes) != len(rows) or (sizes and min(sizes) < 0):
            raise InputError(f"The cloud sizes {sizes} must add up to the {len(rows)} rows given.")
        return Layout(sizes, rows.device)

    @property
    def num_clouds(self) -> int:
        return len(self.sizes)

    @property
    def is_dense(self) -> bool:
        """Whether the rows reshape to (clouds, points, ...)."""
        return self.num_clouds > 0 and min(self.sizes) == max(self.sizes)

    @property
    def common_size(self) -> int | None:
        return self.sizes[0] if self.is_dense else None

    @property
    def batch(self) -> Tensor:
        """The cloud of each row."""
        clouds = torch.arange(self.num_clouds, device=self.device)
        if self.is_dense:
            return clouds[:, None].expand(-1, self.sizes[0]).flatten()
        return clouds.repeat_interleave(self.ptr.diff(), output_size=sum(self.sizes))

    @property
    def ptr(self) -> Tensor:
        """The first row of each cloud, followed by the number of rows."""
        if self.is_dense:
            return torch.arange(self.num_clouds + 1, device=self.device) * self.sizes[0]
        return constant([0, *accumulate(self.sizes)], self.device)

    def capped(self, limit: int | Sequence[int]) -> "Layout":
        """The layout after keeping at most ``limit`` rows: of every cloud, or cloud by cloud."""
        limits = limit if isinstance(limit, Sequence) else [limit] * self.num_clouds
        kept = tuple(min(size, most) for size, most in zip(self.sizes, limits, strict=True))
        return Layout(kept, self.device)

    def extended(self, num_clouds: int) -> "Layout":
        """This layout with the trailing empty clouds that a ``batch`` vector cannot express."""
        return Layout(self.sizes + (0,) * (num_clouds - self.num_clouds), self.device)

    @property
    def pads_cheaply(self) -> bool:
        """Whether no cloud is empty, and padding all to one size at most quadruples the rows."""
        sizes = self.sizes or (0,)
        return min(sizes) > 0 and len(sizes) * max(sizes) <= 4 * sum(sizes)

    def pad(self, x: Tensor, fill: float = 0) -> Tensor:
        """Pads (P, C) rows to the shape (clouds, largest size, C)."""
        padded = x.new_full((self.num_clouds, max(self.sizes), *x.shape[1:]), fill)
        return padded.index_put(self._places(), x)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded[self._places()]

    def _places(self) -> tuple[Tensor, Tensor]:
        batch = self.batch
        return batch, torch.arange(len(batch), device=self.device) - self.ptr[batch]

    def mean(self, x: Tensor) -> Tensor:
        """The mean row of each cloud, and zeros for an empty one."""
        if self.is_dense and self.sizes[0]:
            return x.unflatten(0, (self.num_clouds, -1)).mean(1)
        total = x.new_zeros(self.num_clouds, x.size(1)).index_add(0, self.batch, x)
        return total / self.ptr.diff().clamp(min=1)[:, None]


def dense_runs(*packed: tuple[Tensor, Layout]) -> list[tuple[Tensor, ...]]:
    """Splits packed tensors into groups of consecutive clouds that have the same size.

    For each group it returns a (clouds, points, C) view of every tensor. A batch of equal clouds
    is one group. Unlike padding, these views cost no memory and need no masks.

    Args:
        packed: Pairs of a (P, C) tensor and its :class:`Layout`, all with as many clouds.
    """
    runs: list[tuple[int, tuple[int, ...]]] = []
    for sizes in zip(*(layout.sizes for _, layout in packed), strict=True):
        repeats = runs.pop()[0] if runs and runs[-1][1] == sizes else 0
        runs.append((repeats + 1, sizes))
    views = []
    for place, (x, _) in enumerate(packed):
        shapes = [(count, sizes[place]) for count, sizes in runs]
        parts = x.split([count * size for count, size in shapes]) if len(runs) > 1 else [x]
        views.append([part.unflatten(0, shape) for part, shape in zip(parts, shapes, strict=False)])
    return list(zip(*views, strict=True))


def join_runs(outputs: list[Tensor], empty: Tensor) -> Tensor:
    """Packs the results for the groups of :func:`dense_runs` into one tensor again.

    Args:
        outputs: The (rows, C) result of each group.
        empty: The tensor to return if there are no groups.
    """
    if len(outputs) > 1:
        return torch.cat(outputs)
    return outputs[0] if outputs else empty


def _count_clouds(batch: Tensor, num_rows: int) -> list[int]:
    if batch.shape != (num_rows,) or batch.is_floating_point():
        raise InputError(
            f"batch must hold one integer for each of the {num_rows} points, "
            f"but it is {batch.dtype} of shape {tuple(batch.shape)}."
        )
    clouds, counts = (part.tolist() for part in batch.unique_consecutive(return_counts=True))
    if any(later <= earlier for earlier, later in pairwise([-1, *clouds])):
        raise InputError(
            "batch must be sorted and not negative. Reorder x, pos and batch by "
            "batch.argsort(stable=True)."
        )
    sizes = [0] * (max(clouds, default=-1) + 1)
    for cloud, count in zip(clouds, counts, strict=True):
        sizes[cloud] = count
    return sizes
