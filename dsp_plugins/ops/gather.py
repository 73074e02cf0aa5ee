"""Weighted sums of neighbours' rows."""

from collections.abc import Sequence

from torch import Tensor

from . import kernels


def weighted_gather(
    x: Tensor, index: Tensor, weight: Tensor, *, backend: str | None = None
) -> Tensor:
    r"""Computes :math:`\mathrm{out}_{qm} = \sum_j \mathrm{weight}_{qjm} x_{\mathrm{index}_{qj}}`.

    The result has shape (Q, M, C).

    Args:
        x: The (P, C) rows to gather.
        index: The (Q, k) rows of each query's neighbours.
        weight: The (Q, k, M) weights of M sums over those neighbours.
        backend: The implementation, as for :func:`knn` (default: the device's own).
    """
    if not len(x):  # With no rows to gather, every index is padding.
        return weight.sum(1)[:, :, None].to(x.dtype) * x.sum(0)
    return kernels.select(backend, x).weighted_gather(x, index, weight)


def mix_rows(
    tables: Sequence[Tensor], rows: Sequence[Tensor], weight: Tensor, *, backend: str | None = None
) -> Tensor:
    """For each edge e, sums ``weight[e, m] * table[row[e], m]`` over m and over the tables.

    The result has shape (E, C).

    Args:
        tables: Tensors of shape (P, M, C), where P may differ between them.
        rows: For each table, the (E,) row that each edge reads.
        weight: The (E, M) weights.
        backend: The implementation, as for :func:`knn` (default: the device's own).
    """
    return kernels.select(backend, weight).mix_rows(tables, rows, weight)
